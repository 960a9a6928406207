// The least that a link can cost: it copies bytes between stdio and a local socket, and reads none of them.
import { connect } from 'node:net';

process.stdin.pipe(connect(process.argv[2])).pipe(process.stdout);

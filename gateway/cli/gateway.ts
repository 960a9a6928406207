#!/usr/bin/env node
import { loadBundle, requireBeside } from './bundle.ts';
import type * as LinkProgram from './link-program.ts';

const [command, ...args] = process.argv.slice(2);
const link = command === 'stdio' ? (requireBeside('./link-program.cjs') as typeof LinkProgram) : undefined;
const options = link?.linkOptions(args);

void (link && options
  ? link.runLinkProgram(options, () => loadBundle().programs.modes())
  : loadBundle().programs.gateway());

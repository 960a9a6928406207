#!/usr/bin/env node
import { runProgram } from '../run-program.ts';
import { createProgram } from './program.ts';

await runProgram(createProgram(), ['mcp']);

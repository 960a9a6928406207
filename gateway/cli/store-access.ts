export { untilInterrupted } from './terminal.ts';

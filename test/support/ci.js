/**
 * In CI on Linux, `.ci/run` has installed every program that a test needs. So there a test never skips for want of one,
 * and a missing program fails it.
 */
export const isLinuxCi = Boolean(process.env.CI) && process.platform === 'linux';

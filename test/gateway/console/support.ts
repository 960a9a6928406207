import { join } from 'node:path';
import axe from 'axe-core';
import { afterAll, expect, onTestFinished } from 'vitest';
import { launchChromium } from '../../support/chromium.js';
import { consoleSession } from '../../support/team.ts';

let launching;
afterAll(async () => (await launching)?.close());

/**
 * A page in a browser of its own. The test fails if a script throws in it, if the console breaks its own content
 * security policy, or if it asks any other origin for anything.
 */
export async function newPage(options) {
  const context = await (await (launching ??= launchChromium())).newContext({ locale: 'en-US', ...options });
  context.setDefaultTimeout(20_000);
  const page = await context.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on(
    'console',
    (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  page.on('request', (request) => {
    if (!request.isNavigationRequest() && new URL(request.url()).origin !== new URL(page.url()).origin)
      faults.push(`It asked for ${request.url()}`);
  });
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  return Object.assign(page, {
    faults,
    press: (name) => page.getByRole('button', { name, exact: true }).click(),
    follow: (name) => page.getByRole('link', { name }).first().click(),
    go: (place) => page.evaluate((hash) => (location.hash = hash), `#/${place}`),
    panel: (name) => page.getByRole('region', { name, exact: true }),
    /** Waits for a text. A miss says what the page has instead. */
    shows: (text, within = page.getByRole('main')) => expect.poll(() => within.innerText()).toMatch(text),
  });
}

/** The console, at a place in it, signed in as the holder of `token`. */
export async function openConsole({ url, token }, place = '', options) {
  const page = await newPage(options);
  const { key } = (await consoleSession({ url }, { token })).body;
  await page.addInitScript(
    ([origin, given]) => location.origin === origin && localStorage.setItem('gateway-session', given),
    [new URL(url).origin, key],
  );
  await page.goto(new URL(`/console#/${place}`, url).href);
  return page;
}

const SIZES = { desktop: { width: 1280, height: 720 }, phone: { width: 360, height: 740 } };
let screenshots = 0;

/** With CONSOLE_SCREENSHOTS set to a folder, it also saves the page there at each width, for a person to look at. */
async function expectFitting(page) {
  const before = page.viewportSize();
  const name = `${process.pid}-${++screenshots}-${(await page.title()).replace(/\W+/g, '-')}`;
  for (const [device, size] of Object.entries(SIZES)) {
    await page.setViewportSize(size);
    const overflow = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
    expect(overflow, `${page.url()} on a ${device}`).toBeLessThanOrEqual(0);
    const folder = process.env.CONSOLE_SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${name}-${device}.png`), fullPage: true });
  }
  await page.setViewportSize(before);
}

/** In both themes, and with nothing wider than a desktop's or a phone's window. */
export async function expectAccessible(page) {
  if (!(await page.evaluate(() => 'axe' in window))) await page.evaluate(axe.source);
  // Only colours differ between the themes.
  for (const [colorScheme, runOnly] of [['dark', ['color-contrast', 'link-in-text-block']], ['light']]) {
    await page.emulateMedia({ colorScheme });
    const options = { runOnly, resultTypes: ['violations'], preload: false };
    const found = await page.evaluate(async (given) => (await window.axe.run(given)).violations, options);
    const faults = found.flatMap(({ id, nodes }) =>
      nodes.map(({ html, failureSummary }) => [id, html, failureSummary]),
    );
    expect(faults, `${page.url()} in ${colorScheme}`).toEqual([]);
  }
  await expectFitting(page);
}

import { describe, expect, test } from 'vitest';
import { hasChromium } from '../../support/chromium.js';
import { sandbox } from '../../support/sandbox.ts';
import { fake } from '../../support/servers.ts';
import { newPage } from './support.ts';

describe.skipIf(!hasChromium)('with chromium', () => {
  test('a new install says what to do next, works by keyboard, keeps its theme, and says when it is cut off', async () => {
    const box = sandbox().configure({});
    const [{ url }, page] = await Promise.all([box.json(['console']), newPage()]);
    await page.goto(url);
    await page.shows(/No servers yet[^]*gateway import/);

    // Nothing has asked this server for its tools.
    box.configure({ a: fake(box, { tools: ['only'] }).entry });
    await page.shows(/\ba\s+Idle/);
    for (const key of [...Array(5).fill('Tab'), 'Enter']) await page.keyboard.press(key);
    await page.shows('a / only');
    expect(await page.evaluate(() => document.activeElement.tagName)).toBe('MAIN');

    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.press('Theme: system');
    await page.press('Theme: light');
    await page.reload();
    await page.shows('a / only');
    expect(await background()).not.toBe(light);

    await page.context().setOffline(true);
    await page.shows(/not answering[^]*a \/ only/);
    await page.context().setOffline(false);
    await page.shows(/^Tools/);
  });
});

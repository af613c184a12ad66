// Takes docs/page.png, once the demo has filled the plot.

import { fileURLToPath } from 'node:url';
import { Daemon, launch, open } from './support.js';

const [browser, daemon] = await Promise.all([launch(), new Daemon().start('--demo')]);
try {
  const { page } = await open(browser, daemon.link);
  await page.waitForTimeout(62_000);
  await page.locator('.event', { hasText: /support\s*turn\.completed/ }).first().click();
  await page.locator('.call', { hasText: 'failed' }).click();
  await page.click('#pause');
  await page.mouse.move(0, 0);
  await page.waitForTimeout(1000);
  await page.screenshot({ path: fileURLToPath(new URL('../../docs/page.png', import.meta.url)), fullPage: true });
} finally {
  await Promise.all([browser.close(), daemon.remove()]);
}

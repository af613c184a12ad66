// Measures the page while the daemon carries RATE events a second (100,000 by default).

import { setTimeout as sleep } from 'node:timers/promises';
import { Daemon, launch, open } from './support.js';

const [RATE, SECONDS, POSTS_PER_SECOND] = [Number(process.env.RATE ?? 100_000), 15, 20];

const [browser, daemon] = await Promise.all([launch(), new Daemon().start()]);
try {
  await daemon.load('a');
  const { page } = await open(browser, daemon.link);
  await page.locator('.event').first().waitFor();
  const devtools = await page.context().newCDPSession(page);
  await Promise.all([devtools.send('Performance.enable'), devtools.send('Network.enable')]);
  let received = 0;
  devtools.on('Network.dataReceived', ({ dataLength }) => (received += dataLength));
  await page.evaluate(() => {
    const times = (globalThis.frameTimes = []);
    requestAnimationFrame(function note(time) {
      times.push(time);
      requestAnimationFrame(note);
    });
  });

  const event = (n) => JSON.stringify({
    event_type: n % 2 ? 'tool.completed' : 'tool.started',
    turn_id: `turn_${n >> 4}`,
    payload: { name: 'fs_read', id: `call_${n >> 1}`, [n % 2 ? 'result' : 'input']: { content: 'text '.repeat(24) } },
  });
  const body = Buffer.from(Array.from({ length: RATE / POSTS_PER_SECOND }, (_, n) => event(n)).join('\n'));
  const began = performance.now();
  for (let post = 1; post <= SECONDS * POSTS_PER_SECOND; post++) {
    await (await daemon.request('POST', '/agents/a/umbilical/events', body)).json();
    await sleep(Math.max(began + (post * 1000) / POSTS_PER_SECOND - performance.now(), 0));
  }
  const seconds = (performance.now() - began) / 1000;

  const times = await page.evaluate(() => globalThis.frameTimes);
  const gaps = times.slice(1).map((time, index) => time - times[index]).sort((a, b) => a - b);
  const { metrics } = await devtools.send('Performance.getMetrics');
  const metric = (wanted) => metrics.find(({ name }) => name === wanted).value;
  console.table({
    'events published a second': Math.round((RATE * SECONDS) / seconds),
    'the page’s figure': await page.textContent('#rate'),
    'its notice': await page.textContent('#sampling'),
    'KB received a second': Math.round(received / seconds / 1000),
    'main thread busy, %': Math.round((metric('TaskDuration') / seconds) * 100),
    'ms between frames: p50, p99, max': [0.5, 0.99, 1].map((q) => gaps[Math.ceil(q * gaps.length) - 1].toFixed(0)).join(', '),
    'script heap, MB': Math.round(metric('JSHeapUsedSize') / 1e6),
  });
  if (process.argv[2]) await page.screenshot({ path: process.argv[2] });
} finally {
  await Promise.all([browser.close(), daemon.remove()]);
}

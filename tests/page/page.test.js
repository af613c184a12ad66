import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Daemon, launch, open, TOKEN } from './support.js';

const browser = await launch();
after(() => browser.close());

/** A test with its own daemon, which has the agents `a` and `b`, and a tab that is signed in. */
function scenario(name, play, flags = []) {
  test(name, { timeout: 180_000 }, async (t) => {
    const daemon = await new Daemon().start(...flags);
    t.after(() => daemon.remove());
    await Promise.all([daemon.load('a'), daemon.load('b')]);
    const tab = await open(browser, daemon.link);
    t.after(() => tab.page.close());
    const sees = (selector, hasText) => tab.page.locator(selector, { hasText }).first().waitFor();
    const lacks = (selector, hasText) => tab.page.locator(selector, { hasText }).first().waitFor({ state: 'hidden' });
    await sees('.event', 'agent.loaded');
    await play({ ...tab, daemon, sees, lacks });
    assert.deepEqual(tab.faults, []);
  });
}

const custom = (name, payload = {}) => ({ event_type: `custom.${name}`, payload });

async function fillTheBuffer(daemon) {
  for (let n = 0; n < 8; n++) await daemon.publish('a', custom('huge', { text: 'x'.repeat(8 << 20) }));
}

scenario('the demo’s link signs in, and shows a turn and taps', async ({ page, daemon, requests, sees }) => {
  assert.equal(page.url(), `${daemon.url}/`);
  await sees('.call', 'demo-large');
  await sees('#taps', 'the paging service answered 503');
  await page.reload();
  await sees('.event', 'tool.started');
  const strays = requests.filter((url) => !url.startsWith(daemon.url) || url.split('#')[0].includes(daemon.token));
  assert.deepEqual(strays, []);
}, ['--demo']);

scenario('without the right token it asks for one', async ({ daemon }) => {
  const { page } = await open(browser, `${daemon.url}/#token=wrong`);
  await page.getByText('did not accept that token').waitFor();
  await page.keyboard.type(TOKEN);
  await page.keyboard.press('Enter');
  await page.locator('.event').first().waitFor();
  await page.close();
});

scenario('agent, types and when narrow the stream', async ({ page, daemon, sees, lacks }) => {
  await daemon.publish('a', custom('small', { n: 1 }), custom('large', { n: 9 }), { event_type: 'db.read' });
  await daemon.publish('b', custom('foreign', { n: 9 }));
  await sees('.event', 'custom.foreign');
  await page.selectOption('#agent', 'a');
  await lacks('.event', 'custom.foreign');
  await page.fill('#types', 'custom.*');
  await lacks('.event', 'db.read');
  await page.fill('#when', 'event.payload.n > 5');
  await lacks('.event', 'custom.small');
  await sees('.event', 'custom.large');

  await page.fill('#when', 'event.seq = 1');
  await sees('#filter-error', 'a filter cannot assign');
  assert.match(await page.textContent('#filter-error'), /\n {2}event\.seq = 1\n {12}\^\n/);
  assert.equal(await page.getAttribute('#when', 'aria-invalid'), 'true');
  assert.equal(await page.locator('.event').count(), 1);
  await page.fill('#when', 'event.payload.no.such');
  await sees('#throws', /threw on 2 events.*reading 'such'/s);
  await lacks('#filter-error');
  await page.click('#clear');
  await sees('.event', 'custom.foreign');
});

scenario('text stays text, and digits stay digits', async ({ page, daemon, sees }) => {
  const markup = '<img src=x><b>bold</b>';
  await daemon.load('b', { umbilical_taps: [{ name: markup, lambda: 'builtin:stdout', filter: { event_types: ['db.read'] } }] });
  const payload = `{"name":"${markup}","${markup}":"\\u202eright\\ud83d","id":12345678901234567890,"a":{"b":{"c":"deep"}}}`;
  await daemon.publish('a', `{"event_type":"tool.started","turn_id":"${markup}","payload":${payload}}`);
  await page.locator('.event', { hasText: markup }).click();
  await Promise.all(['#payload', '#turn', '#turn-name', '#taps'].map((panel) => sees(panel, markup)));
  assert.equal(await page.locator('main img, main b:text("bold")').count(), 0);
  await sees('#payload', '12345678901234567890');
  await sees('#payload', '\\u202eright');
  await page.locator('details:not([open]) > summary').click();
  await sees('#payload', '"deep"');
});

scenario('payloads of the wrong shape break nothing', async ({ page, daemon, sees }) => {
  const odd = [null, [], 'text', -1, { toString: 1 }].flatMap((value) => {
    const fields = ['name', 'id', 'input', 'result', 'model', 'duration_ms', 'cost_usd', 'input_tokens'];
    const payload = Object.fromEntries(fields.map((field) => [field, value]));
    const types = ['tool.started', 'tool.failed', 'llm.completed', 'hil.resolved', 'constructor'];
    return types.map((event_type) => ({ event_type, turn_id: 't', payload }));
  });
  await daemon.publish('a', ...odd, { ...custom('last'), turn_id: 't', timestamp: 2 ** 53 - 1 });
  await page.locator('.event', { hasText: 'custom.last' }).click();
  await sees('.call', 'approval');
  assert.doesNotMatch(await page.innerHTML('main'), /NaN|undefined|Infinity/);
});

scenario('a turn is a timeline, whatever the filter', async ({ page, daemon, sees }) => {
  const at = (ms, event_type, payload) => ({ event_type, timestamp: 1e12 + ms, turn_id: 't1', payload });
  const usage = { model: 'm', input_tokens: 1500, output_tokens: 20, duration_ms: 1000, cost_usd: 0.125 };
  await page.fill('#types', 'turn.completed');
  await daemon.publish('b', at(0, 'llm.completed', usage));
  await daemon.publish(
    'a',
    at(1000, 'llm.completed', usage),
    at(1000, 'tool.started', { name: 'fetch', id: '1' }),
    at(1500, 'tool.started', { name: 'fetch', id: '2' }),
    at(1700, 'tool.failed', { name: 'fetch', id: '2' }),
    at(3000, 'tool.completed', { name: 'fetch', id: '1' }),
    at(4000, 'llm.completed', usage),
    at(4000, 'turn.completed', { content: 'Done.' }),
  );
  await sees('.totals', 'took4 stokens in3,000tokens out40cost$0.25');
  const model = 'm1 s1.5K → 20 · $0.125';
  assert.deepEqual(await page.locator('.call').allTextContents(), [model, 'fetch2 s', 'fetch200 msfailed', model]);
  const starts = await page.locator('.call rect').evaluateAll((bars) => bars.map((bar) => bar.getAttribute('x')));
  assert.deepEqual(starts.map((x) => Math.round(parseFloat(x))), [0, 25, 37, 74]);
  await page.locator('.call', { hasText: 'failed' }).click();
  await sees('#event-name', 'tool.failed');
  await sees('#rate', '0');
  assert.equal(await page.locator('#turn .notice').count(), 0);
});

scenario('a turn that goes on is followed, and one whose start was evicted says so', async ({ page, daemon, sees }) => {
  const call = (event_type, turn_id) => ({ event_type, turn_id, payload: { name: 'slow' } });
  await daemon.publish('a', call('tool.started', 't1'));
  await page.locator('.event', { hasText: 'tool.started' }).click();
  await sees('.call', 'open');
  await daemon.publish('a', call('tool.failed', 't1'), call('turn.completed', 't1'), call('tool.started', 't2'));
  await sees('.call', 'failed');

  await fillTheBuffer(daemon);
  await daemon.publish('a', call('tool.completed', 't2'));
  await page.click('#pause');
  await page.locator('.event', { hasText: 'tool.completed' }).click();
  await sees('#turn .notice', 'Calls may be missing');
  await sees('.call', 'start not seen');
});

scenario('only the stream keeps a connection open', async ({ page, daemon, sees }) => {
  await daemon.publish('a', { event_type: 'turn.completed', turn_id: 't' });
  await sees('.totals', 'took');
  const hasReaders = async (count) => {
    while ((await (await daemon.request('GET', '/status')).json()).readers !== count) await page.waitForTimeout(100);
  };
  await sees('#rate', '0');
  await hasReaders(1);
  await page.click('#pause');
  await hasReaders(0);
});

scenario('the taps say why they did not fire', async ({ page, daemon, sees }) => {
  const tap = (name, type, when, more) => ({ name, lambda: 'builtin:stdout', filter: { event_types: [type], when }, ...more });
  const umbilical_taps = [
    tap('capped', 'custom.n', null, { max_rate_per_sec: 0.001 }),
    tap('throwing', 'custom.n', '// on two lines\nevent.payload.no.such'),
    tap('picky', 'custom.n', 'event.payload.n > 99'),
    tap('idle', 'db.write'),
  ];
  await daemon.load('a', { umbilical_taps });
  await daemon.publish('a', ...[1, 2, 3, 4, 5].map((n) => custom('n', { n })));
  await sees('tbody', /capped.*at most 0.001\/s.*Lost: 4 rate-limited/);
  await sees('tbody', /throwing.*event\.payload\.no\.such.*threw on 5 events.*reading 'such'/s);
  await sees('tbody', /picky.*n > 99.*published 5 events of these types.*passed “when”/);
  await sees('tbody', /idle.*db\.write.*no event of these types/);
  await sees('#losses li', /rate-limited.*4$/);
  await page.getByLabel('Try the filter of throwing').click();
  await sees('#throws', 'threw on 5 events');
});

scenario('the keyboard picks, pauses and resumes, and a pause loses nothing', async ({ page, daemon, sees }) => {
  await daemon.publish('a', custom('first'), custom('second'));
  await sees('.event', 'custom.second');
  await page.focus('#clear');
  for (const key of ['Tab', 'ArrowDown', 'ArrowDown']) await page.keyboard.press(key);
  await sees('#event-name', 'custom.first');
  await sees('#paused');
  await daemon.publish('a', custom('meanwhile'));
  await sees('.agent', '4 in all');
  assert.equal(await page.locator('.event', { hasText: 'meanwhile' }).count(), 0);
  await page.keyboard.press('Space');
  await sees('.event', 'custom.meanwhile');
  assert.equal(await page.locator('.event', { hasText: 'custom.second' }).count(), 1);
});

scenario('truncation, eviction and a restart are marked', async ({ page, daemon, sees }) => {
  await daemon.publish('a', { event_type: 'tool.completed', payload: { result: { content: 'x'.repeat(20_000) } } });
  await sees('.event', /tool\.completed.*truncated/);
  await page.click('#pause');
  await fillTheBuffer(daemon);
  await page.click('#pause');
  await sees('.gap', /Gap: \d events left the daemon’s buffer/);
  await page.locator('.event', { hasText: /custom\.huge.*truncated/ }).first().click();
  await sees('#payload', 'Only the start of this payload');
  await page.click('#pause');

  await daemon.stop();
  await sees('#connection', 'No answer');
  await daemon.start();
  await sees('.gap', 'the daemon restarted');
  await sees('#connection', 'Connected');
});

scenario('a flood is sampled, says so, and is counted whole', async ({ page, daemon, sees, lacks }) => {
  const flood = `${JSON.stringify(custom('n'))}\n`.repeat(50_000);
  const noticed = sees('#sampling', 'Showing a sample');
  await daemon.publish('a', flood, custom('needle'));
  await noticed;
  await sees('.skip', /[\d,]+ events not shown/);
  assert.ok((await page.locator('#events > *').count()) <= 600);
  await sees('.agent', '50K in all');
  // A bar's height is a rate and its width a time, so the areas add up to the events.
  const plotted = await page.locator('#plot').evaluate((plot) => {
    const [, digits, unit] = /([\d.]+)(K?)/.exec(plot.querySelector('.y-axis span').textContent);
    const top = digits * (unit ? 1000 : 1);
    const area = (bar) => (bar.getAttribute('height') / 100) * top * (Number(bar.getAttribute('width')) + 0.3) * 0.6;
    return [...plot.querySelectorAll('rect.events')].reduce((sum, bar) => sum + area(bar), 0);
  });
  assert.ok(Math.abs(plotted - 50_001) < 10, `${plotted}`);
  await lacks('#sampling');
  await page.fill('#types', 'custom.needle');
  await lacks('.event', /custom\.n(?!eedle)/);
  await sees('.event', 'custom.needle');
});

scenario('it is light or dark, and fits a phone', async ({ page, sees }) => {
  await sees('.call');
  const brightness = async (colorScheme) => {
    await page.emulateMedia({ colorScheme });
    return Number((await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).match(/\d+/)[0]);
  };
  assert.ok((await brightness('light')) > 200 && (await brightness('dark')) < 50);
  await page.setViewportSize({ width: 360, height: 740 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
}, ['--demo']);

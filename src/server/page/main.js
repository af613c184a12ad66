// Signs in, and keeps the panels up to date with the daemon's counters.

import { findToken, getStatus, Refusal, setToken } from './api.js';
import { byId, onPress, part, say, update } from './dom.js';
import { record, showOverview } from './overview.js';
import { pickedAgent, refreshStream, setFilter, startStream } from './stream.js';
import { showTaps } from './taps.js';

/** @import { Agent } from './api.js' */

const POLL_MS = 1000;

const [dashboard, signIn, token] = [part('dashboard'), part('sign-in'), byId('token', HTMLInputElement)];
/** @type {Agent[]} */
let agents = [];
/** Counts sign-ins, so that each ends the polling of the one before. */
let attempts = 0;

function draw() {
  const picked = pickedAgent();
  showOverview(agents, picked);
  showTaps(agents.filter((agent) => !picked || agent.agentId === picked));
}

/** @param {string} tone @param {string} text */
function showConnection(tone, text) {
  part('connection').className = `badge ${tone}`;
  say(part('connection'), text);
  dashboard.classList.toggle('is-stale', tone === 'bad');
}

/** @param {string} fault */
function askForToken(fault) {
  [dashboard.hidden, signIn.hidden, token.value] = [true, false, ''];
  showConnection('', '');
  update(part('sign-in-error'), fault);
  token.focus();
}

async function poll() {
  const attempt = ++attempts;
  while (attempt === attempts) {
    const pause = new Promise((resolve) => setTimeout(resolve, POLL_MS));
    const status = await getStatus().catch((/** @type {Error} */ error) => error);
    if (attempt !== attempts) return;
    if (status instanceof Refusal && status.status === 401) {
      setToken('');
      return askForToken('The daemon did not accept that token.');
    }
    if (status instanceof Error) {
      showConnection('bad', status instanceof Refusal ? status.message : 'No answer from the daemon; trying again');
    } else {
      agents = status.agents;
      record(status);
      refreshStream(agents.map((agent) => agent.agentId));
      if (dashboard.hidden) startStream();
      [dashboard.hidden, signIn.hidden] = [false, true];
      showConnection('good', 'Connected');
      draw();
    }
    await pause;
  }
}

function start() {
  if (findToken()) poll();
  else askForToken('');
}

signIn.addEventListener('submit', (submission) => {
  submission.preventDefault();
  setToken(token.value.trim());
  poll();
});
part('filter').addEventListener('submit', draw);
onPress(part('agents'), (agentId) => setFilter({ agentId: agentId === pickedAgent() ? '' : agentId }));
onPress(part('taps'), (filter) => {
  setFilter(JSON.parse(filter));
  part('when').focus();
});
addEventListener('hashchange', () => location.hash.includes('token=') && start());
start();

// A real daemon and a real browser. UMBILICAL and CHROMIUM name other programs than the defaults.

import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { chromium } from 'playwright-core';

const BINARY = process.env.UMBILICAL ?? fileURLToPath(new URL('../../target/debug/umbilical', import.meta.url));
/** It has characters that mean something in a URL. */
export const TOKEN = 'test+token&of#100%';

export function launch() {
  const executablePath = process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

export class Daemon {
  #home = mkdtempSync(join(tmpdir(), 'umbilical-'));
  #child;

  /** With `--demo`, it has a token of its own, which its link gives. */
  async start(...flags) {
    const isDemo = flags.includes('--demo');
    const env = { HOME: this.#home, TMPDIR: this.#home, ...(!isDemo && { UMBILICAL_TOKEN: TOKEN }) };
    const listen = this.url ? new URL(this.url).host : '127.0.0.1:0';
    this.#child = spawn(BINARY, ['serve', '--listen', listen, ...flags], { env, stdio: ['ignore', 'ignore', 'pipe'] });
    let said = '';
    for await (const line of createInterface(this.#child.stderr)) {
      said += `${line}\n`;
      const [, link] = /^live page: (\S+)/.exec(line) ?? [];
      if (!link) continue;
      this.url = new URL(link).origin;
      this.link = isDemo ? link : `${link}#${new URLSearchParams({ token: TOKEN })}`;
      this.token = new URLSearchParams(new URL(this.link).hash.slice(1)).get('token');
      break;
    }
    assert.ok(this.#child.exitCode === null && this.link, said);
    this.#child.stderr.resume();
    return this;
  }

  async stop() {
    if (this.#child.kill()) await once(this.#child, 'exit');
  }

  async remove() {
    await this.stop();
    rmSync(this.#home, { recursive: true });
  }

  request(method, path, body) {
    return fetch(this.url + path, { method, body, headers: { authorization: `Bearer ${this.token}` } });
  }

  async #succeed(method, path, body) {
    const response = await this.request(method, path, body);
    const answer = await response.json();
    assert.ok(response.ok && !answer.rejected?.length, JSON.stringify(answer));
  }

  load(id, config = {}) {
    return this.#succeed('PUT', `/agents/${id}`, JSON.stringify(config));
  }

  /** Each event is an object, or text that goes as it is. */
  publish(id, ...events) {
    const lines = events.map((event) => (typeof event === 'string' ? event : JSON.stringify(event)));
    return this.#succeed('POST', `/agents/${id}/umbilical/events`, lines.join('\n'));
  }
}

/** Opens a tab, and collects its script errors and breaches of the content policy in `faults`. */
export async function open(browser, link, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 1000 }, ...options });
  const [faults, requests] = [[], []];
  page.setDefaultTimeout(60_000);
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => /Content.Security|Trusted/i.test(message.text()) && faults.push(message.text()));
  page.on('request', (request) => requests.push(request.url()));
  await page.goto(link);
  return { page, faults, requests };
}

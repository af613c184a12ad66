import assert from 'node:assert/strict';
import { test } from 'node:test';
import Ajv from 'ajv/dist/2020.js';
import { Daemon } from './support.js';

test('each operation of /openapi.json answers as it says', async (t) => {
  const daemon = await new Daemon().start('--demo');
  t.after(() => daemon.remove());
  const api = await (await daemon.request('GET', '/openapi.json')).json();
  const ajv = new Ajv({ strict: false, validateFormats: false });
  function conforms(schema, value, what) {
    const isValid = ajv.validate({ ...schema, components: api.components, unevaluatedProperties: false }, value);
    assert.ok(isValid, `${what}: ${ajv.errorsText()} in ${JSON.stringify(value)}`);
  }

  const whole = { event_type: 'custom.a', timestamp: 1, source: 's', loop: 'l', turn_id: 't', payload: {}, sig: 'x' };
  const tap = { name: 't', lambda: 'builtin:stdout', filter: { event_types: ['no.such'], when: 'true' } };
  const bodies = {
    put: { umbilical: { log: { enabled: true } }, umbilical_taps: [tap] },
    post: [whole, { event_type: 'custom.b', payload: { text: 'x'.repeat(5000) } }, { event_type: 'has space' }],
  };
  const seen = new Set();
  for (const method of ['put', 'post', 'get', 'delete']) {
    for (const [path, { [method]: operation }] of Object.entries(api.paths).filter(([, item]) => item[method])) {
      const what = `${method} ${path}`;
      assert.ok(operation.summary && !seen.has(operation.operationId), what);
      seen.add(operation.operationId);
      const body = bodies[method];
      if (method === 'post') conforms(operation.requestBody.content['application/json'].schema, body, what);
      const required = operation.parameters?.filter((parameter) => parameter.required).map(({ name }) => name);
      assert.deepEqual(required ?? [], path.match(/(?<=\{)\w+/g) ?? [], what);

      const url = path.replace('{agent_id}', 'a');
      const response = await daemon.request(method.toUpperCase(), url, JSON.stringify(body));
      assert.equal(response.status, 200, what);
      const type = response.headers.get('content-type').split(';')[0];
      const { schema } = operation.responses[200].content[type];
      if (type !== 'application/json') await response.body.cancel();
      else if (path !== '/openapi.json') conforms(schema, await response.json(), what);

      const anonymous = await fetch(daemon.url + url, { method: method.toUpperCase() });
      assert.equal(anonymous.status, operation.security ? 200 : 401, what);
      if (!anonymous.ok) conforms(operation.responses.default.content['application/json'].schema, await anonymous.json(), what);
    }
  }
  assert.ok(seen.size >= 15, `${[...seen]}`);
});

import { createPrivateKey, sign } from 'node:crypto';
import { expect, it } from 'vitest';
import { csrOf, newKey } from '../../test/cert-manager/support.ts';
import { readRequest } from './csr.ts';
import { bits, encode, elements, inside, only, sequence } from './der.ts';
import { readPem } from './pem.ts';

const key = newKey();
const [{ der }] = readPem(csrOf(key, '/CN=api.test', ['subjectAltName=DNS:api.test', 'keyUsage=digitalSignature']));
const [body, algorithm] = inside(only(der));

const long = (tag, bytes) => Buffer.concat([Buffer.of(tag, 0x83, 0, bytes.length >> 8, bytes.length & 0xff), bytes]);

/** Every way to write `element` with one length, its own or one inside it, longer than it need be. */
function stretched({ tag, body: bytes }) {
  const parts = tag & 0x20 || tag === 0x04 ? elements(bytes) : [];
  const around = (index, changed) => encode(tag, ...parts.map((part, at) => (at === index ? changed : part.whole)));
  return [long(tag, bytes), ...parts.flatMap((part, index) => stretched(part).map((one) => around(index, one)))];
}

const signed = (bytes) => sequence(bytes, algorithm.whole, bits(sign('sha256', bytes, createPrivateKey(key))));

it('refuses a request in which any one length is not minimal, although its own key signed it', () => {
  expect(readRequest(signed(body.whole)).names).toEqual([{ type: 'dns', value: 'api.test' }]);
  const requests = [long(0x30, only(der).body), ...stretched(body).map(signed)];
  expect(requests.length).toBeGreaterThan(20);
  for (const request of requests) expect(readRequest(request)).toMatch(/a length is not in its shortest form/);
});

import { expect, it } from 'vitest';
import { solverFor } from './selection.ts';

const solvers = {
  http: { http01: {} },
  any: { dns01: {} },
  labelled: { dns01: {}, selector: { matchLabels: { team: 'shop' } } },
  zone: { dns01: {}, selector: { dnsZones: ['Example.test.'] } },
  zoneAndLabel: { dns01: {}, selector: { dnsZones: ['example.test'], matchLabels: { team: 'shop' } } },
  deepZone: { dns01: {}, selector: { dnsZones: ['eu.example.test'] } },
  name: { http01: {}, selector: { dnsNames: ['www.eu.example.test', '*.eu.example.test'] } },
};

it.each([
  ['other.test', {}, 'http'],
  ['*.other.test', {}, 'any'],
  ['notexample.test', {}, 'http'],
  ['other.test', { team: 'shop' }, 'labelled'],
  ['example.test', {}, 'zone'],
  ['*.example.test', { team: 'shop' }, 'zoneAndLabel'],
  ['api.eu.example.test', { team: 'shop' }, 'deepZone'],
  ['www.eu.example.test', { team: 'shop' }, 'name'],
  ['*.eu.example.test', {}, 'deepZone'],
  ['192.0.2.1', { team: 'shop' }, 'http'],
])('proves %s with the labels %j by the solver "%s"', (value, labels, expected) => {
  const name = { type: /^\d/.test(value) ? 'ip' : 'dns', value };
  expect(solverFor(Object.values(solvers), name, { metadata: { labels } })).toBe(solvers[expected]);
});

it('passes over a solver whose challenge the CA does not offer', () => {
  expect(solverFor(Object.values(solvers), { type: 'dns', value: 'other.test' }, { metadata: {} }, ['dns-01'])).toBe(
    solvers.any,
  );
});

import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { within } from '../../pki/constraints.ts';
import { normalise } from '../../pki/names.ts';
import { encodeSubject } from '../../pki/subject.ts';
import { hosts, ranges, texts } from './patterns.ts';
import { denial, mostSteps } from './policy.ts';

/** The meaning of a pattern, written for clarity and not for speed. */
const oracles = {
  hosts(pattern, host) {
    const [expected, labels] = [(normalise.dns(pattern) ?? '').split('.'), host.split('.')];
    const fits = (label, at) =>
      label === expected[at] ? at === 0 || label !== '*' : expected[at] === '*' && /^[-a-z0-9_]+$/.test(label);
    return expected.length === labels.length && labels.every(fits);
  },
  texts(pattern, text) {
    let reached = [0];
    for (const [index, literal] of pattern.split('*').entries()) {
      const next = new Set();
      for (const from of reached) {
        const run = index === 0 ? '' : /^[-\w.~]*/.exec(text.slice(from))[0];
        for (let length = Number(index > 0); length <= run.length; length++)
          if (text.startsWith(literal, from + length) && !/^\.+$/.test(run.slice(0, length)))
            next.add(from + length + literal.length);
      }
      reached = [...next];
    }
    return reached.includes(text.length);
  },
  ranges(pattern, value) {
    const range = normalise.ipRange(pattern);
    return range !== undefined && normalise.ip(value) !== undefined && within({ type: 'ip', value }, range);
  },
};

const joined = (parts, maxLength, by = '') =>
  fc.array(fc.constantFrom(...parts), { maxLength }).map((chosen) => chosen.join(by));
const letters = ['a', 'a', 'a', 'b', 'aab', '.', '.', '/', ':', 'é', '😀', '~', '*'];
const labels = ['a', 'b', 'ns', '*', '*', 'A', 'a*', 'é', 'xn--9ca', '', 'a:b'];
const addresses = ['10.0.0.0', '10.1.2.3', '11.0.0.1', 'fd00::', 'fd00::1', '::ffff:10.0.0.1', 'x'];

/** A name that is made from one of the patterns, since one that is drawn freely seldom fits. */
const cases = (pattern, filling) =>
  fc
    .tuple(
      fc.array(pattern, { minLength: 1, maxLength: 4 }),
      fc.array(filling, { minLength: 12, maxLength: 12 }),
      fc.nat(5),
    )
    .map(([patterns, fillings, choice]) => {
      const model = patterns[choice]?.replaceAll('$(namespace)', 'ns') ?? '*';
      return [patterns, model.replace(/\*/g, (_, at) => fillings[at % 12])];
    });

describe('a list of patterns', () => {
  it.each([
    ['texts', texts, cases(joined([...letters, '*', '*', '$(namespace)'], 10), joined(letters, 4))],
    ['texts', texts, cases(joined(['a', 'a', 'b', 'ab', '.', '*'], 12), joined(['a', 'ab', 'aa', '.'], 5))],
    ['hosts', hosts, cases(joined([...labels, '$(namespace)'], 4, '.'), joined(labels, 2, '.'))],
    [
      'ranges',
      ranges,
      fc.tuple(
        fc.array(fc.tuple(fc.constantFrom(...addresses), fc.nat(40)).map((parts) => parts.join('/'))),
        fc.constantFrom(...addresses),
      ),
    ],
  ])('of %s fits just what its definition says (%#)', (name, syntax, inputs) => {
    const verdicts = { true: 0, false: 0 };
    const agrees = ([patterns, text]) => {
      const expected = patterns.some((pattern) => oracles[name](pattern.replaceAll('$(namespace)', 'ns'), text));
      verdicts[expected]++;
      return syntax(patterns, 'ns')(text, { left: Infinity }) === expected;
    };
    fc.assert(fc.property(inputs, agrees), { seed: 20_260_101, numRuns: 20_000 });
    expect(Math.min(verdicts.true, verdicts.false)).toBeGreaterThan(2_000);
  });

  it('is compiled once, and once more for a namespace only if it names one', () => {
    const [fixed, open] = [['a*'], ['$(namespace)-*']];
    expect(texts(fixed, 'one')).toBe(texts(fixed, 'two'));
    expect(texts(open, 'one')).toBe(texts(open, 'one'));
    expect(['one', 'two'].map((namespace) => texts(open, namespace)('one-a', { left: 100 }))).toEqual([true, false]);
  });
});

describe('a policy', () => {
  const thousand = (make) => Array.from({ length: 1000 }, (_, index) => make(index));
  function judge(policy, type, values) {
    const budget = { left: mostSteps };
    const names = values.map((value) => ({ type, value }));
    const why = denial(policy, { namespace: 'a', subject: encodeSubject([]), names, isCA: false, duration: 1 }, budget);
    return { why, steps: mostSteps - budget.left };
  }

  it('reads a name once for a pattern, however many stars that has', () => {
    const policy = { uris: [`x:${'*a'.repeat(400)}`] };
    const { why, steps } = judge(
      policy,
      'uri',
      thousand(() => `x:${'a'.repeat(2000)}`),
    );
    expect([why, steps < 1000 * 2100]).toEqual([undefined, true]);
    expect(judge(policy, 'uri', [`x:${'b'.repeat(1999)}a`]).why).toContain('does not allow the name');
  });

  it.each([
    [
      'dnsNames',
      'dns',
      (n) => `*.team-${n}.$(namespace).svc.cluster.local`,
      (n) => `web.team-${n}.a.svc.cluster.local`,
    ],
    ['uris', 'uri', (n) => `spiffe://td/ns/*/app-${n}/*`, (n) => `spiffe://td/ns/a-long-namespace/app-${n}/an-account`],
    ['ipRanges', 'ip', (n) => `10.${n >> 8}.${n & 255}.0/24`, (n) => `10.${n >> 8}.${n & 255}.1`],
  ])('holds 1,000 %s against 1,000 names with room to spare', (field, type, pattern, name) => {
    const { why, steps } = judge({ [field]: thousand(pattern) }, type, thousand(name));
    expect([why, steps < mostSteps / 2]).toEqual([undefined, true]);
  });

  it('denies what would take too long to match, and says so', () => {
    const policy = { uris: thousand((n) => `x:${'*a'.repeat(400)}*b${n}b*`) };
    expect(
      judge(
        policy,
        'uri',
        thousand((n) => `x:${'a'.repeat(2000)}b${n}ba`),
      ).why,
    ).toBe('has too many patterns to hold against so many names. Ask for fewer names, or shorten policy.uris.');
  });
});

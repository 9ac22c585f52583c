/** The patterns of a policy. Each list is compiled once, and one pattern against one name takes linear time. */
import ipaddr from 'ipaddr.js';
import { normalise } from '../../pki/names.ts';
import { recent } from '../../pki/recent.ts';

/** The steps that one request may still take. A thousand patterns against a thousand names must not stall the rest. */
export interface Budget {
  left: number;
}

/** Once the budget is spent, nothing more fits. */
type Matcher = (text: string, budget: Budget) => boolean;
export type Syntax = (patterns: string[] | undefined, namespace: string) => Matcher;

/** A step is about one character. A look that ends at once counts as this many. */
const glance = 16;
const spend = (budget: Budget, steps: number): boolean => (budget.left -= steps) >= 0;

const placeholder = '$(namespace)';

function syntax(compile: (patterns: string[]) => Matcher): Syntax {
  const compiled = new WeakMap<string[], (namespace: string) => Matcher>();
  const prepare = (patterns: string[]): ((namespace: string) => Matcher) => {
    const fixed = compile(patterns.filter((pattern) => !pattern.includes(placeholder)));
    const open = patterns.filter((pattern) => pattern.includes(placeholder));
    if (open.length === 0) return () => fixed;
    return recent(16, (namespace: string): Matcher => {
      // A requester that is in no namespace.
      if (!namespace) return fixed;
      const filled = compile(open.map((pattern) => pattern.replaceAll(placeholder, namespace)));
      return (text, budget) => fixed(text, budget) || filled(text, budget);
    });
  };
  return (patterns, namespace) => {
    if (!patterns) return () => false;
    const known = compiled.get(patterns) ?? prepare(patterns);
    compiled.set(patterns, known);
    return known(namespace);
  };
}

/** "*" is one label. A wildcard certificate fits it in the first place, since it stands for just the same names. */
export const hosts = syntax((patterns) => {
  const spelt = new Set(patterns.map((pattern) => normalise.dns(pattern) ?? ''));
  // Patterns that have their stars in the same places are tried in one look-up.
  const shapeOf = (pattern: string): string =>
    pattern
      .split('.')
      .map((label) => (label === '*' ? '*' : '-'))
      .join('');
  const shapes = [...new Set([...spelt].map(shapeOf))];
  return (host, budget) => {
    const labels = host.split('.');
    if (labels.includes('*', 1)) return false;
    const starred = labels.map((label) => (/^[-a-z0-9_]+$/.test(label) ? '*' : label));
    const masked = (shape: string): string =>
      labels.map((label, at) => (shape[at] === '*' ? starred[at] : label)).join('.');
    return shapes.some(
      (shape) =>
        spend(budget, 1) &&
        shape.length === labels.length &&
        spend(budget, 4 * host.length) &&
        spelt.has(masked(shape)),
    );
  };
});

const [star, dot] = ['*'.charCodeAt(0), '.'.charCodeAt(0)];

/** Knuth, Morris and Pratt's table for each run between two stars: where to go on in the pattern after a mismatch. */
function fallbacksOf(pattern: string): Uint16Array {
  const table = new Uint16Array(pattern.length + 1);
  for (let at = 0, start = 0, border = 0; at < pattern.length; at++) {
    if (pattern.charCodeAt(at) === star) start = border = at + 1;
    else if (at > start) {
      while (border > start && pattern[at] !== pattern[border]) border = table[border] ?? start;
      if (pattern[at] === pattern[border]) border++;
    }
    table[at + 1] = border;
  }
  return table;
}

/** For a pattern with a star at each end. Each run is taken at its first place, which leaves the most for the rest. */
function fitsBetween(pattern: string, fallbacks: Uint16Array, text: string, from: number, to: number): boolean {
  for (let at = 0, read = from; at < pattern.length;) {
    // A star takes at least one character that is no dot.
    while (read < to && text.charCodeAt(read) === dot) read++;
    if (read++ >= to) return false;
    for (const start = ++at; at < pattern.length && pattern.charCodeAt(at) !== star; read++) {
      if (read >= to) return false;
      const next = text.charCodeAt(read);
      while (at > start && pattern.charCodeAt(at) !== next) at = fallbacks[at] ?? start;
      if (pattern.charCodeAt(at) === next) at++;
    }
  }
  return true;
}

function glob(pattern: string): Matcher {
  const [first, last] = [pattern.indexOf('*'), pattern.lastIndexOf('*') + 1];
  const [head, middle, tail] = [pattern.slice(0, first), pattern.slice(first, last), pattern.slice(last)];
  let fallbacks: Uint16Array | undefined;
  return (text, budget) => {
    if (!spend(budget, glance) || text.length < pattern.length) return false;
    const [from, to] = [head.length, text.length - tail.length];
    if (text.slice(0, from) !== head || text.slice(to) !== tail || !spend(budget, to - from)) return false;
    return fitsBetween(middle, (fallbacks ??= fallbacksOf(middle)), text, from, to);
  };
}

const separatorsOf = (text: string): string => text.replace(/[-\w.~]+/g, '');

/**
 * "*" takes in no separator, so it cannot reach into another part of a URI or an address. Only a pattern that spells out
 * every separator of a name is tried on it, which leaves none for a star to take.
 */
export const texts = syntax((patterns) => {
  const exact = new Set(patterns.filter((pattern) => !pattern.includes('*')));
  const bySeparators = new Map<string, Matcher[]>();
  for (const pattern of new Set(patterns.filter((one) => one.includes('*')))) {
    const separators = separatorsOf(pattern).replaceAll('*', '');
    const alike = bySeparators.get(separators) ?? [];
    alike.push(glob(pattern));
    bySeparators.set(separators, alike);
  }
  return (text, budget) =>
    exact.has(text) || (bySeparators.get(separatorsOf(text)) ?? []).some((fits) => fits(text, budget));
});

export const ranges = syntax((patterns) => {
  const parsed = patterns
    .flatMap((pattern) => normalise.ipRange(pattern) ?? [])
    .map((range) => ipaddr.parseCIDR(range));
  return (text, budget) => {
    if (normalise.ip(text) === undefined) return false;
    const address = ipaddr.parse(text);
    return parsed.some((range) => spend(budget, glance) && address.kind() === range[0].kind() && address.match(range));
  };
});

import fc from 'fast-check';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { RealClock } from './clock.ts';
import { VirtualClock } from './virtual-clock.ts';

const day = 86_400_000;
beforeEach(() => vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'] }));
afterEach(() => vi.useRealTimers());

it('waits longer than setTimeout can, without waking early or spinning', () => {
  let looks = 0;
  const clock = new RealClock(() => (looks++, Date.now()));
  const run = vi.fn();
  clock.at(Date.now() + 26 * day, run);
  vi.advanceTimersByTime(26 * day - 1);
  expect(run).not.toHaveBeenCalled();
  expect(looks / (26 * 24 * 60)).toBeLessThan(10);
  vi.advanceTimersByTime(1);
  expect(run).toHaveBeenCalledOnce();
});

it('wakes within a minute after the machine has slept past a deadline', () => {
  const run = vi.fn();
  new RealClock().at(Date.now() + 60 * day, run);
  vi.setSystemTime(Date.now() + 61 * day);
  vi.advanceTimersByTime(60_000);
  expect(run).toHaveBeenCalledOnce();
});

it('leaves no timer behind when its last deadline is cancelled', () => {
  new RealClock().at(Date.now() + 1000, vi.fn())();
  expect(vi.getTimerCount()).toBe(0);
});

it('runs deadlines in order, ties as they were added, and never a cancelled one', async () => {
  const deadlines = fc.array(fc.record({ time: fc.nat(30), cancelled: fc.boolean() }), { maxLength: 60, size: 'max' });
  const property = fc.asyncProperty(deadlines, async (entries) => {
    const clock = new VirtualClock(0);
    const ran = [];
    const cancels = entries.map((entry) => clock.at(entry.time, () => ran.push(entries.indexOf(entry))));
    entries.forEach(({ cancelled }, index) => cancelled && (cancels[index](), cancels[index]()));
    await clock.advance(30);
    const kept = entries.filter(({ cancelled }) => !cancelled).sort((a, b) => a.time - b.time);
    expect(ran).toEqual(kept.map((entry) => entries.indexOf(entry)));
  });
  await fc.assert(property, { seed: 1 });
});

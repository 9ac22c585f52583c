import { expect, it, onTestFinished, vi } from 'vitest';
import { folders } from '../../../test/support/folder.ts';
import { certificate } from '../../../test/support/manifests.ts';
import { until } from '../../../test/support/processes.ts';
import { kinds } from '../../api/kinds.ts';
import { RealClock } from '../../runtime/clock.ts';
import { Folder } from './folder.ts';

it('lets the operator work between the slices of a large change, as it comes and as it goes', async () => {
  const { dir, out, write } = folders();
  const log = { info() {}, warn() {}, error() {} };
  const folder = await Folder.open({ dir, out, log, clock: new RealClock(), validate: () => [] });
  // A disk on which each write takes 50 ms.
  let spent = 0;
  for (const method of ['save', 'remove']) {
    const real = folder.store.state[method].bind(folder.store.state);
    folder.store.state[method] = (...args) => ((spent += 50), real(...args));
  }
  const now = performance.now.bind(performance);
  const slowed = vi.spyOn(performance, 'now').mockImplementation(() => now() + spent);
  const count = async () => (await folder.store.list(kinds.Certificate, {})).items.length;
  const seen = [];
  const stopping = new AbortController();
  const following = folder.follow(async () => void seen.push(await count()), stopping.signal);
  onTestFinished(async () => {
    stopping.abort();
    await following;
    folder.close();
    slowed.mockRestore();
  });

  for (const length of [40, 0]) {
    write(Array.from({ length }, (_, index) => certificate(`leaf-${index}`)));
    await until(async () => (await count()) === length);
    seen.push(length);
  }
  expect(Math.max(...seen.slice(1).map((length, index) => Math.abs(length - seen[index])))).toBeLessThanOrEqual(4);
});

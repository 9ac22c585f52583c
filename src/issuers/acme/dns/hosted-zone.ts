/** Changes to one zone of Route 53, which replaces a whole record set at a time and takes few requests. */
import { setTimeout as delay } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { ChangeResourceRecordSetsCommand, ListResourceRecordSetsCommand } from '@aws-sdk/client-route-53';
import type { Change, ResourceRecordSet } from '@aws-sdk/client-route-53';
import { Fault } from '../../fault.ts';
import type { Aws } from './aws.ts';
import type { TxtValue } from './resolver.ts';

/** By name. */
type Sets = Map<string, ResourceRecordSet[]>;

interface Edit extends TxtValue {
  adding: boolean;
  /** With the id of the change, while that is pending. */
  resolve(pending?: string): void;
  reject(error: unknown): void;
}

/** In milliseconds: how long a first edit waits for company, and the least time from one batch to the next. */
const [gathering, betweenBatches] = [50, 1000];
/** A request holds 1,000 values and 32,000 characters, and each set is sent twice. One that is too large is split. */
const largestBatch = 100;

export const plainName = (name = ''): string => name.toLowerCase().replace(/\.$/, '');

/** Route 53 lists names in the order of this. */
const sortKey = (name = ''): string => `${plainName(name).split('.').reverse().join('.')}.`;

/**
 * Deleting a set names all of it, so the batch fails if someone else has changed it since it was read. `overwrite` does
 * without that, for a set that was refused although nobody had changed it.
 */
function changesFor(name: string, sets: ResourceRecordSet[], edits: Edit[], overwrite: boolean): Change[] {
  const valuesOf = (set: ResourceRecordSet): string[] => (set.ResourceRecords ?? []).map(({ Value = '' }) => Value);
  const desired = new Map(edits.map(({ value, adding }) => [`"${value}"`, adding]));
  const held = sets.flatMap(valuesOf);
  const added = [...desired].flatMap(([value, adding]) => (adding && !held.includes(value) ? [value] : []));
  const create = (base: Partial<ResourceRecordSet>, values: string[]): Change[] => {
    const set = {
      Name: name,
      Type: 'TXT',
      TTL: 10,
      ...base,
      ResourceRecords: values.map((Value) => ({ Value })),
    } as const;
    return values.length > 0 ? [{ Action: overwrite ? 'UPSERT' : 'CREATE', ResourceRecordSet: set }] : [];
  };
  const replace = (set: ResourceRecordSet, more: string[]): Change[] => {
    const values = [...valuesOf(set).filter((value) => desired.get(value) !== false), ...more];
    if (values.join() === valuesOf(set).join()) return [];
    if (overwrite && values.length > 0) return create(set, values);
    return [{ Action: 'DELETE', ResourceRecordSet: set }, ...create(set, values)];
  };
  const [first] = sets;
  if (!first?.MultiValueAnswer) return first ? replace(first, added) : create({}, added);
  // cert-manager gives each value a set of its own, and a plain set cannot stand beside those.
  return [
    ...sets.flatMap((set) => replace(set, [])),
    ...added.flatMap((value) => create({ MultiValueAnswer: true, SetIdentifier: value }, [value])),
  ];
}

export class HostedZone {
  readonly #waiting: Edit[] = [];
  #working = false;
  #lastBatch = -Infinity;

  constructor(
    private readonly aws: Aws,
    private readonly id: string,
  ) {}

  change(txt: TxtValue, adding: boolean): Promise<string | undefined> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ ...txt, adding, resolve, reject });
      if (!this.#working) void this.#work();
    });
  }

  async #work(): Promise<void> {
    this.#working = true;
    while (this.#waiting.length > 0) {
      await delay(Math.max(gathering, this.#lastBatch + betweenBatches - performance.now()));
      this.#lastBatch = performance.now();
      await this.#apply(this.#waiting.splice(0, largestBatch));
    }
    this.#working = false;
  }

  /** `refused` is what was read for the attempt before. */
  async #apply(edits: Edit[], refused?: Sets): Promise<void> {
    const names = [...new Set(edits.map(({ name }) => name))];
    const editsOf = (some: string[]): Edit[] => edits.filter(({ name }) => some.includes(name));
    let sets: Sets = new Map();
    try {
      sets = await this.#read(names);
      const Changes = names.flatMap((name) => {
        const found = sets.get(name) ?? [];
        return changesFor(name, found, editsOf([name]), isDeepStrictEqual(found, refused?.get(name)));
      });
      const command = new ChangeResourceRecordSetsCommand({ HostedZoneId: this.id, ChangeBatch: { Changes } });
      const info = Changes.length > 0 ? (await this.aws.call((client) => client.send(command))).ChangeInfo : undefined;
      if (Changes.length > 0 && !info?.Id) throw new Fault('BadReply', 'The reply from AWS names no change.');
      for (const edit of edits) edit.resolve(info?.Status === 'PENDING' ? info.Id : undefined);
    } catch (error) {
      const code = error instanceof Fault ? error.outlook.code : undefined;
      if (code === 'InvalidChangeBatch' && !refused) return this.#apply(edits, sets);
      // A batch is all or nothing, and one name, which an IAM policy may deny, must not fail the others.
      if (names.length > 1 && ['InvalidChangeBatch', 'InvalidInput', 'AccessDenied'].includes(code ?? '')) {
        const half = names.splice(0, names.length / 2);
        for (const part of [half, names]) await this.#apply(editsOf(part));
      } else for (const edit of edits) edit.reject(error);
    }
  }

  /** The TXT sets of each name. One page answers for all the names that it spans. */
  async #read(names: string[]): Promise<Sets> {
    const found: Sets = new Map();
    let left = names.toSorted((a, b) => (sortKey(a) < sortKey(b) ? -1 : 1));
    for (let first = left[0]; first !== undefined; [first] = left) {
      const request = { HostedZoneId: this.id, StartRecordName: first, StartRecordType: 'TXT' } as const;
      const page = await this.aws.call((client) => client.send(new ListResourceRecordSetsCommand(request)));
      const { ResourceRecordSets: sets, IsTruncated, NextRecordName } = page;
      if (!sets) throw new Fault('BadReply', 'The reply from AWS lists no records.');
      const spanned = (name: string): boolean =>
        name === first || !IsTruncated || sortKey(name) < sortKey(NextRecordName);
      for (const name of left.filter(spanned))
        found.set(
          name,
          sets.filter(({ Name, Type }) => Type === 'TXT' && plainName(Name) === name),
        );
      left = left.filter((name) => !found.has(name));
    }
    return found;
  }
}

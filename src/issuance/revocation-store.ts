/** Keeps what each CA has revoked, and has its CRLs signed. */
import { revocationReasons } from '../api/annotations.ts';
import { warning } from '../api/reasons.ts';
import { counted } from '../api/words.ts';
import type { ClusterContext } from '../cluster/cluster.ts';
import { specOf } from '../core/references.ts';
import { entryCount, listFilling, listFull, mostEntries } from '../core/revocation/capacity.ts';
import type { Crls, Publishing } from '../core/revocation/crls.ts';
import { crlFor, crlsToPublish, entryFor, lastCrlFor, lostEntries, regularCrls } from '../core/revocation/crls.ts';
import { crlsIn, joinPages, serialId, signerId, type Entry } from '../core/revocation/list.ts';
import { nextPages, type Additions } from '../core/revocation/pages.ts';
import { Fault } from '../issuers/fault.ts';
import type { SerialRevocation } from '../issuers/issuer.ts';
import type { Cert } from '../pki/cert.ts';
import { crlsToPem, maySignCrls, signCrl, type Crl, type CrlSigner } from '../pki/crl.ts';
import { Batches } from '../runtime/batches.ts';
import { failedWith, keyOf, refOf, type Ref } from '../runtime/store.ts';
import { surelyPast } from '../runtime/time.ts';
import { pageRef, RevocationSecrets, type StoredPage } from './revocation-secrets.ts';

/** With neither `entry` nor `last`, it asks only that what was lost is put back. */
interface Change {
  signer: CrlSigner;
  entry?: Entry;
  last?: 'always' | 'unless-done';
}

/** A write costs as much as the list is long, so writes are further apart by as much. In milliseconds. */
const restAfter = (entries: number): number => (entries < 100 ? 0 : entries);

export class RevocationStore {
  readonly #secrets: RevocationSecrets;
  /** By the key of the CA's Secret. A batch gives the entries for which there was no room. */
  readonly #batches = new Map<string, Batches<Change, Set<Entry>>>();

  constructor(private readonly context: ClusterContext) {
    this.#secrets = new RevocationSecrets(context.cluster);
    context.signal.addEventListener('abort', () => this.#batches.forEach((batches) => batches.hurry()));
  }

  /** `ca` is the Secret of the CA. It resolves when the entry is stored, which under load takes seconds. */
  async add(ca: Ref, signer: CrlSigner, { leaf, reason }: SerialRevocation): Promise<void> {
    const entry = entryFor(leaf, revocationReasons[reason], surelyPast(this.context.time.read()));
    const refused = await this.#submit(keyOf(ca), { signer, entry }).catch((error: unknown) => {
      if (!failedWith(error, 'NamespaceTerminating')) throw error;
      throw new Fault('CannotRevoke', 'The namespace of its CA is being deleted.', { final: true });
    });
    if (refused.has(entry)) throw new Fault('RevocationsFull', listFull(keyOf(ca)));
  }

  /** Has a key that is about to be dropped sign its last CRL, if anyone is shown the CRLs of that CA. Throws unless that is stored. */
  async signLast(caKey: string, signer: CrlSigner, { unlessDone = false } = {}): Promise<void> {
    if (!maySignCrls(signer.cert) || surelyPast(this.context.time.read()) >= signer.cert.notAfter) return;
    await this.#submit(caKey, { signer, last: unlessDone ? 'unless-done' : 'always' });
  }

  /** Puts back on the list what these keys have published and it has lost. */
  async recover(caKey: string, signers: CrlSigner[]): Promise<void> {
    await Promise.all(signers.map((signer) => this.#submit(caKey, { signer })));
  }

  /** The CRLs that take the place of those that are `published`. It writes nothing, and says if the list has `lost` entries. */
  async crls(caKey: string, signers: CrlSigner[], others: Cert[], published: Crl[]): Promise<Crls & { lost: boolean }> {
    const publishing = this.#publishing(await this.#secrets.read(caKey, { promptly: true }), published);
    const own = new Map<string, Crl>();
    let lost = false;
    for (const signer of signers) {
      const entries = lostEntries(signer.cert, publishing);
      const crl = crlFor(signer.cert, entries, publishing);
      own.set(signerId(signer.cert), 'der' in crl ? crl : await signCrl(crl, signer));
      lost ||= entries.length > 0;
    }
    return { ...crlsToPublish(own, others, publishing), lost };
  }

  /** A list that does not read is reported by its issuer. */
  async lists(caKey: string, { serialNumber }: Cert): Promise<boolean> {
    const stored = await this.#secrets.read(caKey, { promptly: true }).catch((error: unknown) => {
      if (error instanceof Fault) return [];
      throw error;
    });
    const entries = stored.flatMap(({ page }) => Object.values(page.signers).flatMap((part) => part.entries ?? []));
    return entries.some((entry) => serialId(entry.serialNumber) === serialId(serialNumber));
  }

  /** What to say of a list that nears its limit. */
  async filling(caKey: string, signer: Cert): Promise<string | undefined> {
    const { list, past } = this.#publishing(await this.#secrets.read(caKey, { promptly: true }), []);
    return listFilling(caKey, entryCount(list, signerId(signer), past));
  }

  #publishing(stored: StoredPage[], published: Crl[]): Publishing {
    const time = this.context.time.read();
    return { list: joinPages(stored.map(({ page }) => page)), published, now: time.now, past: surelyPast(time) };
  }

  #submit(caKey: string, change: Change): Promise<Set<Entry>> {
    let batches = this.#batches.get(caKey);
    if (!batches) {
      for (const [key, { idle }] of this.#batches) if (idle) this.#batches.delete(key);
      this.#batches.set(caKey, (batches = new Batches((changes) => this.#apply(caKey, changes))));
    }
    const stored = batches.add(change);
    if (!change.entry || this.context.signal.aborted) batches.hurry();
    return stored;
  }

  async #apply(caKey: string, changes: Change[]): Promise<{ result: Set<Entry>; rest: number }> {
    const { cluster, events } = this.context;
    const { namespace } = refOf(caKey);
    const issuers = cluster.signingWith(caKey);
    const trustNames = issuers.flatMap((issuer) => specOf(issuer)?.trustSecretName ?? []);
    const trust = await Promise.all(trustNames.map((name) => cluster.secrets.read(keyOf({ namespace, name }))));
    const stored = await this.#secrets.read(caKey);
    const publishing = this.#publishing(
      stored,
      trust.flatMap((secret) => (secret ? crlsIn(secret) : [])),
    );
    const { additions, refused, recovered, size } = await additionsFor(changes, publishing, trustNames.length > 0);
    if (additions.size > 0) {
      const shown = new Set(regularCrls(publishing).flatMap(({ serialNumbers }) => serialNumbers.map(serialId)));
      const pages = stored.map(({ page }) => page);
      await this.#secrets.write(caKey, stored, nextPages(pages, additions, { past: publishing.past, shown }));
    }
    const loss = `Secret ${keyOf(pageRef(caKey))} had lost ${counted(recovered, 'revocation')}, as after a deletion or a restore.`;
    const recovery = warning('RevocationsRecovered', `${loss} The list was completed from the published CRL.`);
    if (recovered > 0) for (const issuer of issuers) events.record(issuer, recovery);
    return { result: refused, rest: restAfter(size) };
  }
}

interface Added {
  additions: Additions;
  refused: Set<Entry>;
  recovered: number;
  /** Of the whole list afterwards. */
  size: number;
}

function bySigner(changes: Change[]): Map<string, { signer: CrlSigner; changes: Change[] }> {
  const groups = new Map<string, { signer: CrlSigner; changes: Change[] }>();
  for (const change of changes) {
    const id = signerId(change.signer.cert);
    const group = groups.get(id) ?? { signer: change.signer, changes: [] };
    group.changes.push(change);
    // A CA that is renewed with its key ends later, and so must its last CRL.
    if (change.signer.cert.notAfter > group.signer.cert.notAfter) group.signer = change.signer;
    groups.set(id, group);
  }
  return groups;
}

async function additionsFor(all: Change[], publishing: Publishing, published: boolean): Promise<Added> {
  const { list, past } = publishing;
  const result: Added = { additions: new Map(), refused: new Set(), recovered: 0, size: 0 };
  let addedBefore = 0;
  for (const [id, { signer, changes }] of bySigner(all)) {
    const known = list.get(id);
    const added = new Map(lostEntries(signer.cert, publishing).map((entry) => [serialId(entry.serialNumber), entry]));
    result.recovered += added.size;
    const count = entryCount(list, id, past) + addedBefore;
    for (const { entry } of changes) {
      const serial = serialId(entry?.serialNumber ?? '');
      if (!entry || added.has(serial) || past < (known?.entries.get(serial)?.until ?? 0)) continue;
      if (count + added.size < mostEntries) added.set(serial, entry);
      else result.refused.add(entry);
    }
    [addedBefore, result.size] = [addedBefore + added.size, count + added.size];

    const entries = [...added.values()];
    // One that was signed ahead of a rotation is signed again, so that no revocation falls between the two.
    const signsLast = known?.lastCrl
      ? entries.length > 0 || changes.some(({ last }) => last === 'always')
      : (published || known !== undefined || entries.length > 0) && changes.some(({ last }) => last);
    const lastCrl = signsLast ? await signCrl(lastCrlFor(signer.cert, entries, publishing), signer) : undefined;
    if (lastCrl ?? entries.length > 0) result.additions.set(id, { entries, lastCrl: lastCrl && crlsToPem([lastCrl]) });
  }
  return result;
}

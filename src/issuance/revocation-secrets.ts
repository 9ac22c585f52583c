/** Reads and writes the Secrets that hold the revocations of a CA. The first is made when there is something to keep. */
import { managedLabel } from '../api/annotations.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { readPage, revocationsFile, revocationsName, type Page } from '../core/revocation/list.ts';
import type { Secret } from '../core/secret/current.ts';
import { stableJson } from '../core/secret/record.ts';
import { base64 } from '../core/secret/render.ts';
import { Fault } from '../issuers/fault.ts';
import { keyOf, refOf, type Ref } from '../runtime/store.ts';

export interface StoredPage {
  secret?: Secret;
  page: Page;
}

export function pageRef(caKey: string, index = 0): Ref {
  const { namespace, name } = refOf(caKey);
  return { namespace, name: revocationsName(name, index) };
}

export class RevocationSecrets {
  /** What each Secret that is being written was before. */
  readonly #writing = new Map<string, Secret | undefined>();

  constructor(private readonly cluster: Cluster) {}

  /** With `promptly`, it does not wait for a write that is on its way. */
  async read(caKey: string, { promptly = false } = {}): Promise<StoredPage[]> {
    const { secrets } = this.cluster;
    const stored: StoredPage[] = [];
    for (let index = 0; ; index++) {
      const key = keyOf(pageRef(caKey, index));
      const secret = promptly && this.#writing.has(key) ? this.#writing.get(key) : await secrets.read(key);
      const page = secret && readPage(secret);
      if (page) stored.push({ secret, page });
      else if (index === 0 && !secret) stored.push({ page: { signers: {} } });
      // The first may have been lost, or not written yet, so it is believed only in how many there are at least.
      else if (index > (stored[0]?.page.further ?? 0)) return stored;
      else throw unreadable(caKey, key, secret);
    }
  }

  async write(caKey: string, stored: StoredPage[], pages: Page[]): Promise<void> {
    for (const [index, page] of [...pages.entries()].reverse()) {
      const { secret, page: before } = stored[index] ?? {};
      if (page === before) continue;
      const ref = pageRef(caKey, index);
      const key = keyOf(ref);
      if (index >= stored.length && (await this.cluster.secrets.read(key))) {
        const fault = `is needed for the revocations of the CA in Secret ${caKey}, and has no readable ${revocationsFile}`;
        throw new Fault('RevocationsUnreadable', `Secret ${key} ${fault}. Rename it, or delete it.`);
      }
      const metadata = { ...secret?.metadata, ...ref, labels: { ...secret?.metadata.labels, [managedLabel]: 'true' } };
      const data = { ...secret?.data, [revocationsFile]: base64(stableJson(page)) };
      this.#writing.set(key, secret);
      await this.cluster.writer
        .write(secret, { type: 'Opaque', ...secret, metadata, data })
        .finally(() => this.#writing.delete(key));
    }
  }
}

function unreadable(caKey: string, key: string, secret: Secret | undefined): Fault {
  const fault = secret
    ? `${revocationsFile} in Secret ${key} is missing or unreadable.`
    : `Secret ${key}, which holds a part of the revocations of the CA in Secret ${caKey}, is missing.`;
  const cure = `Restore it from a backup, or delete Secret ${keyOf(pageRef(caKey))} to keep only what the published CRL shows.`;
  return new Fault('RevocationsUnreadable', `${fault} ${cure}`);
}

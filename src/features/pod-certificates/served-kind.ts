/** Follows a kind of certificates.k8s.io in whichever version the cluster serves, also across an upgrade of the cluster. */
import type { Access } from '../../runtime/access.ts';
import { Cache } from '../../runtime/cache.ts';
import { Signal } from '../../runtime/signal.ts';
import { failedWith, StoreError, type Kind, type Ref, type Resource, type Store } from '../../runtime/store.ts';
import type { WatchContext } from '../../runtime/watcher.ts';

export const certificatesGroup = 'certificates.k8s.io';

/** It tells when `fault` changes. */
export class ServedKind<T extends Resource> extends Signal {
  readonly cache: Cache<T>;
  /** Why it cannot be followed. */
  fault: string | undefined;
  /** The cluster has no such kind. */
  absent = false;
  /** As it was last discovered. */
  kind: Kind;

  constructor(
    private readonly watching: WatchContext,
    private readonly access: Access | undefined,
    kind: Omit<Kind, 'apiVersion'>,
    keep: (object: Resource) => T | undefined,
  ) {
    super();
    this.kind = { ...kind, apiVersion: `${certificatesGroup}/v1` };
    const { store } = watching;
    const served: Store = {
      list: async (_, selection, page) => {
        try {
          // A watch lists again when its version has gone.
          if (!page?.after) await this.#discover();
          return await store.list(this.kind, selection, page);
        } catch (error) {
          if (failedWith(error, 'Refused')) this.#say(error.message);
          throw error;
        }
      },
      watch: (_, ...rest) => store.watch(this.kind, ...rest),
      get: (_, ref) => store.get(this.kind, ref),
      create: (_, object) => store.create(this.kind, object),
      patch: (_, ...rest) => store.patch(this.kind, ...rest),
      delete: (_, ref) => store.delete(this.kind, ref),
    };
    this.cache = new Cache({ ...watching, store: served }, this.kind, {}, keep);
    this.cache.listed.onUpdate(() => this.#say(undefined));
  }

  fetchIn(version: string, ref: Ref): Promise<Resource | undefined> {
    return this.watching.store.get({ ...this.kind, apiVersion: `${certificatesGroup}/${version}` }, ref);
  }

  async #discover(): Promise<void> {
    const { kind } = this.kind;
    const { apiVersion } = (await this.access?.resourceOf(certificatesGroup, kind)) ?? {};
    this.absent = !apiVersion;
    if (!apiVersion)
      throw new StoreError(
        'Refused',
        `The API server serves no ${kind}s. On Kubernetes 1.34 or later, switch on the feature gate ${kind}, and its version of ${certificatesGroup} in --runtime-config.`,
      );
    this.kind = { ...this.kind, apiVersion };
  }

  #say(fault: string | undefined): void {
    if (fault === this.fault) return;
    this.fault = fault;
    this.emit();
  }
}

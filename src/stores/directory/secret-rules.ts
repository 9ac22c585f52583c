import type { Resource } from '../../runtime/store.ts';

/** What a folder has to know of keys and certificates. A store may not read them itself: see core/secret/declared.ts. */
export interface SecretRules {
  applyDeclared(declaration: {
    current: Resource;
    manifest: Resource;
    last?: Resource;
    lastKey?: string;
    made: number;
    now: number;
  }): { secret: Resource; replaces?: boolean; lastKey?: string; ignored?: string };
  declaredKey(manifest: Resource): string | undefined;
  madeAt(current: Resource, written: number): number;
  holdsCA(secret: Resource): boolean;
}

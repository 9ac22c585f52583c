/** What only a real API server can tell: who someone is, what they may do, which kinds there are, and what its extensions say. */
export interface Access {
  self(): Promise<User>;
  allows(user: User, deed: Deed): Promise<boolean>;
  /** The same for ourselves, which takes no right to ask. */
  may(deed: Deed): Promise<boolean>;
  /** In the version that the server prefers. Nothing, if it has no such kind. */
  resourceOf(
    group: string,
    kind: string,
  ): Promise<{ plural: string; namespaced: boolean; apiVersion?: string } | undefined>;
  /** Asks an aggregated API something. `path` is what follows /apis/. */
  post(this: void, path: string, body: object, limits: { timeout: number; signal: AbortSignal }): Promise<unknown>;
}

export interface User {
  username?: string;
  uid?: string;
  groups?: string[];
  extra?: Record<string, string[]>;
}

export interface Deed {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  name: string;
  namespace?: string;
}

export const userIn = ({ username, uid, groups, extra }: User = {}): User => ({ username, uid, groups, extra });

export async function allowsAny(
  access: Access,
  user: User,
  deed: Omit<Deed, 'name'>,
  names: string[],
): Promise<boolean> {
  for (const name of names) if (await access.allows(user, { ...deed, name })) return true;
  return false;
}

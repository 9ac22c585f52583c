import { userIn, type Access, type User } from '../../runtime/access.ts';
import { unlessGone, type Fields } from '../../runtime/store.ts';
import type { KubernetesStore } from './kubernetes-store.ts';

interface Group {
  versions: { groupVersion: string }[];
}

interface Resources {
  resources: { name: string; kind: string; namespaced: boolean }[];
}

export function accessThrough(store: KubernetesStore): Access {
  const review = async (
    apiVersion: string,
    kind: string,
    spec?: Fields,
  ): Promise<{ allowed?: boolean; userInfo?: User }> => {
    const plural = `${kind.toLowerCase()}s`;
    const reply = await store.create({ apiVersion, kind, plural, namespaced: false }, { metadata: { name: '' }, spec });
    return reply.status ?? {};
  };
  return {
    self: async () => userIn((await review('authentication.k8s.io/v1', 'SelfSubjectReview')).userInfo),
    async allows({ username: user, uid, groups, extra }, deed) {
      const spec = { user, uid, groups, extra, resourceAttributes: { ...deed, version: '*' } };
      return (await review('authorization.k8s.io/v1', 'SubjectAccessReview', spec)).allowed === true;
    },
    async may(deed) {
      const spec = { resourceAttributes: { ...deed, version: '*' } };
      return (await review('authorization.k8s.io/v1', 'SelfSubjectAccessReview', spec)).allowed === true;
    },
    post: (path, body, limits) => store.post(path, body, limits),
    async resourceOf(group, kind) {
      // It comes from an object, and goes into a path.
      if (!/^[a-z0-9][a-z0-9.-]*$/.test(group)) return undefined;
      const found = (await store.discover(group).catch(unlessGone)) as Group | undefined;
      for (const { groupVersion } of found?.versions ?? []) {
        const { resources } = (await store.discover(groupVersion)) as Resources;
        const resource = resources.find((one) => one.kind === kind && !one.name.includes('/'));
        if (resource) return { plural: resource.name, namespaced: resource.namespaced, apiVersion: groupVersion };
      }
      return undefined;
    },
  };
}

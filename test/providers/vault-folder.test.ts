import { expect, it, onTestFinished } from 'vitest';
import { folders } from '../support/folder.ts';
import { certificate, pki } from '../support/manifests.ts';
import { keptIn, startTransit } from '../support/servers/key-services.ts';
import { verifyFiles } from '../support/x509.ts';
import { leafOf, refIn, textsUnder, withKeyIn } from './sites.ts';

it('signs in one run on a folder with a root whose key is in real Vault, and in no file', async () => {
  const vault = await startTransit();
  onTestFinished(vault.stop);
  const folder = folders([...(await vault.objects()), ...pki(keptIn('vault')), certificate('api')]);
  expect(await folder.once()).toMatchObject({ code: 0 });
  const [root, api] = ['root', 'api'].map(folder.files);
  expect(verifyFiles(api)).toBe('OK');
  expect(await vault.keys('default')).toEqual([refIn(root).name]);
  expect(withKeyIn(textsUnder(folder.out), [root, api].map(leafOf))).toEqual([leafOf(api).subject]);
});

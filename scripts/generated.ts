/** The files that are made from the source, by their path. `npm run generate` writes them, and a test fails if one is stale. */
import { stringify } from 'yaml';
import { rendered } from '../test/support/chart.ts';
import { perennial } from '../test/support/processes.ts';
import { certManagerTable, reference } from './reference.ts';
import { editorSchema } from './schema.ts';

const notice = '# Made by "npm run generate".\n';

async function plainManifests() {
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  // In an order of our own, since Helm's differs from version to version.
  const name = ({ kind, metadata }) => `${kind === 'Deployment'} ${kind} ${metadata.name}`;
  const objects = (await rendered()).sort((a, b) => (name(a) < name(b) ? -1 : 1));
  return [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'perennial', labels } }, ...objects]
    .map((object) => stringify(object, { version: '1.1' }))
    .join('---\n');
}

export const generated = async () => ({
  'charts/perennial/files/crds.yaml': notice + (await perennial('crds')).stdout,
  'charts/perennial/files/cert-manager-crds.yaml': notice + (await perennial('crds', '--cert-manager')).stdout,
  'charts/perennial/files/trust-manager-crds.yaml': notice + (await perennial('crds', '--trust-manager')).stdout,
  'schemas/perennial.json': `${JSON.stringify(editorSchema())}\n`,
  'docs/reference.md': reference(),
  'docs/cert-manager-table.md': certManagerTable(),
  'deploy/perennial.yaml': notice + (await plainManifests()),
});

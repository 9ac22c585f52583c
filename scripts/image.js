// Makes the image and its SBOM from dist/ and the Node that runs this. With --unpacked, it leaves the layers as folders.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { config, layOutBundle, layOutNode } from './image-layout.js';
import { write, writeImage } from './oci.js';
import { sbom } from './sbom.js';

const options = { out: { type: 'string', default: 'out/image' }, unpacked: { type: 'boolean' } };
const { out, unpacked } = parseArgs({ options }).values;
if (process.platform !== 'linux') {
  console.error('The image holds the Node that makes it, so this needs Linux. Elsewhere, build the Dockerfile.');
  process.exit(1);
}

const layers = unpacked ? out : mkdtempSync(join(tmpdir(), 'perennial-layers-'));
if (!unpacked) process.on('exit', () => rmSync(layers, { recursive: true }));
const [node, bundle] = [join(layers, 'node'), join(layers, 'bundle')];
const system = layOutNode(node);
layOutBundle(bundle, '.');

const { metadata, components } = JSON.parse(readFileSync('dist/sbom.cdx.json', 'utf8'));
const { version } = metadata.component;
const image = { type: 'container', 'bom-ref': 'image', name: 'perennial', version };
write(join(out, 'perennial.cdx.json'), sbom(image, [metadata.component, ...components, ...system]));
if (!unpacked) {
  const archive = join(out, 'perennial.tar');
  writeImage(archive, { name: 'perennial', tag: version, folders: [node, bundle], config });
  console.log(`Wrote perennial:${version}, with Node ${process.versions.node}, to ${archive}. Its SBOM is beside it.`);
}

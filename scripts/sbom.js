// A list of what ships, as CycloneDX 1.6. "npm sbom" cannot make it, since what is bundled counts as a devDependency.

/** From a package.json. */
export function npmComponent({ name, version, license }, type = 'library') {
  const purl = `pkg:npm/${name.replace('@', '%40')}@${encodeURIComponent(version)}`;
  const licenses = typeof license === 'string' ? [{ expression: license }] : undefined;
  return { type, 'bom-ref': purl, name, version, purl, licenses };
}

/** It has no time and no serial number, so that the same build gives the same bytes. */
export function sbom(subject, components) {
  const distinct = new Map(components.map((component) => [component['bom-ref'], component]));
  const document = {
    bomFormat: 'CycloneDX',
    specVersion: '1.6',
    version: 1,
    metadata: { component: subject },
    components: [...distinct.values()],
    dependencies: [{ ref: subject['bom-ref'], dependsOn: [...distinct.keys()] }],
  };
  return `${JSON.stringify(document, null, 2)}\n`;
}

{{- /* From the list (wanted, found, path): the fields and choices of one schema that another lacks, each followed by a space. */}}
{{- define "perennial.lacking" }}
{{- $wanted := index . 0 }}
{{- $found := index . 1 }}
{{- $path := index . 2 }}
{{- range $name, $field := $wanted.properties }}
{{- if hasKey ($found.properties | default dict) $name }}
{{- include "perennial.lacking" (list $field (index $found.properties $name) (printf "%s.%s" $path $name)) }}
{{- else }}{{ printf "%s.%s " $path $name }}{{ end }}
{{- end }}
{{- if and $wanted.items $found.items }}{{ include "perennial.lacking" (list $wanted.items $found.items $path) }}{{ end }}
{{- range $wanted.enum }}{{ if and $found.enum (not (has . $found.enum)) }}{{ printf "%s=%v " $path . }}{{ end }}{{ end }}
{{- end }}

{{- /* They are templates, since Helm never upgrades what is in crds/. Deleting one would delete every object of its kind. */}}
{{- $keep := "\nmetadata:\n  annotations:\n    helm.sh/resource-policy: keep\n    argocd.argoproj.io/sync-options: Prune=false,Delete=false\n" }}
{{- if .Values.crds }}
{{- range $text := .Files.Get "files/crds.yaml" | splitList "\n---\n" }}
{{- $crd := fromYaml $text }}
{{- $found := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $crd.metadata.name }}
{{- /* Helm refuses an object that it did not make. So one that was applied by hand is left alone, if it is new enough. */}}
{{- if and $found (not (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $found)) }}
{{- with include "perennial.lacking" (list (first $crd.spec.versions).schema.openAPIV3Schema (first $found.spec.versions).schema.openAPIV3Schema "") }}
{{- fail (printf "The CRD %s was not applied by Helm, and is older than this chart: it lacks %s. Apply this version's files/crds.yaml, or the output of \"perennial crds\", with kubectl, and try again." $crd.metadata.name (splitList " " . | first | trimPrefix ".")) }}
{{- end }}
{{- else }}
---
{{ $text | replace "\nmetadata:\n" $keep }}
{{- end }}
{{- end }}
{{- end }}
{{- range $name, $crd := dict "certManager" "certificates.cert-manager.io" "trustManager" "bundles.trust.cert-manager.io" }}
{{- $values := index $.Values $name | default dict }}
{{- $theirs := $values.crds }}
{{- /* Without a cluster to ask, "lookup" finds nothing, and their own must not be overwritten on that evidence. */}}
{{- if and (not $theirs) $values.serve (not $.Values.singleNamespace) $.Values.crds }}
{{- if lookup "v1" "Namespace" "" "kube-system" }}
{{- $found := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $crd }}
{{- $chart := dig "metadata" "annotations" "perennial.dev/release" "" $found }}
{{- $theirs = or (not $found) (eq $chart $.Release.Name) }}
{{- end }}
{{- end }}
{{- if $theirs }}
---
{{ $.Files.Get (printf "files/%s-crds.yaml" (kebabcase $name)) | replace "\nmetadata:\n" (printf "%s    perennial.dev/release: %q\n" $keep $.Release.Name) }}
{{- end }}
{{- end }}

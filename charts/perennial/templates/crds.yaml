{{- /* They are templates, since Helm never upgrades what is in crds/. Deleting one would delete every object of its kind. */}}
{{- $keep := "\nmetadata:\n  annotations:\n    helm.sh/resource-policy: keep\n    argocd.argoproj.io/sync-options: Prune=false,Delete=false\n" }}
{{- if .Values.crds }}
---
{{ .Files.Get "files/crds.yaml" | replace "\nmetadata:\n" $keep }}
{{- end }}
{{- range $name, $crd := dict "certManager" "certificates.cert-manager.io" "trustManager" "bundles.trust.cert-manager.io" }}
{{- $values := index $.Values $name }}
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

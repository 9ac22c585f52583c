# Health checks for Argo CD. A patch, and no whole object:
#   kubectl patch configmap argocd-cm -n argocd --patch-file deploy/argocd-health.yaml
data:
  resource.customizations.health.perennial.dev_Certificate: &health |
    local found = {}
    for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
      found[condition.type] = condition
    end
    local ready, issuing = found.Ready, found.Issuing
    if ready == nil or ready.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "Waiting for Perennial." }
    end
    if ready.status == "True" then
      return { status = "Healthy", message = ready.message }
    end
    -- Only a person can answer a request to an offline CA. After the first answer, not being Ready is a fault.
    if ready.reason == "ImportPending" then
      local isFirst = obj.status.offline == nil or obj.status.offline.root == nil
      return { status = isFirst and "Suspended" or "Degraded", message = ready.message }
    end
    -- These end by themselves when the rest of a sync arrives.
    local passing = { Connecting = true, CASecretMissing = true, EntriesNotReady = true }
    if passing[ready.reason] or (issuing ~= nil and issuing.status == "True" and ready.reason ~= "Expired") then
      return { status = "Progressing", message = ready.message }
    end
    return { status = "Degraded", message = ready.message }
  resource.customizations.health.perennial.dev_Issuer: *health
  resource.customizations.health.perennial.dev_ClusterIssuer: *health
  resource.customizations.health.perennial.dev_CertificateTree: *health
  resource.customizations.health.perennial.dev_Bundle: *health
  resource.customizations.health.perennial.dev_KeyProvider: *health

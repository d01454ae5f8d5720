-- What a queued URL's evidence and priority become when another link to it is found.
local function merge_evidence(old_evidence, old_priority, new_evidence, new_priority)
  if new_priority > old_priority then return new_evidence, new_priority end
  return old_evidence, old_priority
end

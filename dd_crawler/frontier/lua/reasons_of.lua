-- Why each of some URLs is missing now. It changes nothing.
-- args: fingerprints. Result: a reason for each, or false.
--include state seen
local found = {}
for i, fingerprint in ipairs(args.fingerprints) do
  found[i] = select(4, look_up(fingerprint)) or false
end
return cmsgpack.pack(found)

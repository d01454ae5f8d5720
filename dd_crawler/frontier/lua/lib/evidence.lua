-- What a queued URL's evidence becomes when another link to it is found.
-- scoring/evidence.py lays it out: seven sums, then the merit of one sighting, then the rest.
local SUMS, MERIT = '<fffffff', 29

local function merge_evidence(old, new)
  local a, b, c, d, e, f, g, old_merit = struct.unpack(SUMS .. 'f', old)
  local h, i, j, k, l, m, n, new_merit = struct.unpack(SUMS .. 'f', new)
  local rest = string.sub(new_merit > old_merit and new or old, MERIT)
  return struct.pack(SUMS, a + h, b + i, c + j, d + k, e + l, f + m, g + n) .. rest
end

-- What a queued URL's evidence becomes when another link to it is found.
-- scoring/evidence.py lays it out: six sums, then the merit of one sighting, then the rest.
local SUMS, MERIT = '<ffffff', 25

local function merge_evidence(old, new)
  local a, b, c, d, e, f, old_merit = struct.unpack(SUMS .. 'f', old)
  local g, h, i, j, k, l, new_merit = struct.unpack(SUMS .. 'f', new)
  local rest = string.sub(new_merit > old_merit and new or old, MERIT)
  return struct.pack(SUMS, a + g, b + h, c + i, d + j, e + k, f + l) .. rest
end

-- What a queued URL's evidence becomes when another link to it is found.
-- focus/model/evidence.py lays it out: seven sums, then the score of one sighting, then the rest.
local SUMS, SCORE = '<fffffff', 29

local function merge_evidence(old, new)
  local a, b, c, d, e, f, g, old_score = struct.unpack(SUMS .. 'f', old)
  local h, i, j, k, l, m, n, new_score = struct.unpack(SUMS .. 'f', new)
  local is_better = #new > #old or (#new == #old and new_score > old_score) -- longer has more
  local rest = string.sub(is_better and new or old, SCORE)
  return struct.pack(SUMS, a + h, b + i, c + j, d + k, e + l, f + m, g + n) .. rest
end

-- The partition's totals over time, sampled at the workers' heartbeats. A sample is {clock, items,
-- ended, scored, relevant}, and its clock stands still between runs and during a pause. `recent` has
-- the last few seconds; `history` has the whole crawl, and is thinned by half whenever it fills.
local SAMPLE_EVERY, LONGEST_SILENCE = 900, 3000
local RECENT_SAMPLES, HISTORY_SAMPLES = 6, 240

local function thin(history)
  local samples = call('LRANGE', history, 0, -1)
  call('DEL', history)
  for i = 1, #samples, 2 do call('RPUSH', history, samples[i]) end
end

local function sample_history(at_once)
  local kept = call('HMGET', KEYS[1], 'sampled', 'clock', 'beats', 'stride')
  local silence = kept[1] and math.max(0, now - tonumber(kept[1])) or 0
  local recent, history, workers = prefix .. 'recent', prefix .. 'history', prefix .. 'workers'
  -- A worker that joins may find a killed one still listed, so it trusts only a short silence.
  local longest = call('ZSCORE', workers, args.worker) and rules.lease_timeout or LONGEST_SILENCE
  local was_running = silence <= longest and call('ZCOUNT', workers, now, '+inf') > 0
  if kept[1] and state.paused == 1 and state.leased == 0 then
    call('DEL', recent)
    return call('HSET', KEYS[1], 'sampled', math.floor(now))
  elseif not was_running then
    silence = 0
    call('DEL', recent)
  elseif kept[1] and silence < SAMPLE_EVERY and not at_once then
    return
  end
  local clock = (tonumber(kept[2]) or 0) + math.floor(silence)
  local beats, stride = tonumber(kept[3]) or 0, tonumber(kept[4]) or 1
  local scores = call('HMGET', prefix .. 'counts', 'scored', 'relevant')
  local sample = cmsgpack.pack({clock, state.items, state.ended, tonumber(scores[1]) or 0, tonumber(scores[2]) or 0})
  call('RPUSH', recent, sample)
  call('LTRIM', recent, -RECENT_SAMPLES, -1)
  if beats % stride == 0 and call('RPUSH', history, sample) >= HISTORY_SAMPLES then
    thin(history)
    stride = stride * 2
  end
  call('HSET', KEYS[1], 'sampled', math.floor(now), 'clock', clock, 'beats', beats + 1, 'stride', stride)
end

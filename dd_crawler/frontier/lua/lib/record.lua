-- The parts of a record, which codec.py lays out.
local LAPSES, ATTEMPTS = 9, 10

local function fingerprint_of(record) return string.sub(record, 1, 8) end

local function with_byte(record, position, value)
  return string.sub(record, 1, position - 1) .. string.char(value) .. string.sub(record, position + 1)
end

local function host_of(record)
  return string.match(record, '^%a+://(%b[])', 31) or string.match(record, '^%a+://([^/:]*)', 31) or ''
end

-- The record's family of suspect URLs, if it has one: 4 bytes.
local function family_of(record)
  local family = string.sub(record, 11, 14)
  if family ~= '\0\0\0\0' then return family end
end

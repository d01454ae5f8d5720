-- The parts of a record, which codec.py lays out.
local LAPSES, ATTEMPTS = 9, 10

local function fingerprint_of(record) return sub(record, 1, 8) end

local function with_byte(record, position, value)
  return string.sub(record, 1, position - 1) .. string.char(value) .. string.sub(record, position + 1)
end

local function host_of(record)
  local host = string.match(record, '^%a+://([^/:]*)', 31) or ''
  return sub(host, 1, 1) == '[' and string.match(record, '%b[]', 31) or host
end

-- The record's family of suspect URLs, if it has one: 4 bytes.
local function family_of(record)
  local family = sub(record, 11, 14)
  if family ~= '\0\0\0\0' then return family end
end

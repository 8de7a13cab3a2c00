-- For wrk: posts each line of a file once, pausing between a connection's requests.
-- wrk URL -s load.lua -- BODIES PAUSE_MS

local bodies, sent, pause = {}, 0, 0

function init(args)
  for line in io.lines(args[1]) do bodies[#bodies + 1] = line end
  pause = tonumber(args[2])
  if pause == 0 then delay = nil end
end

function request()
  sent = sent + 1
  -- Past the last line the body is empty: an error, not a repeat.
  return wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, bodies[sent] or "")
end

-- wrk's pauses are whole milliseconds, so round stochastically to keep the mean.
function delay() return math.floor(pause + math.random()) end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('{"rate": %f, "p50": %f, "p99": %f, "errors": %d}\n',
    summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end

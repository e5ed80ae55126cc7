# masthand run runbooks/what-changed.yaml index=shop-logs start=now-40m
name: What changed in the logs
description: New log patterns, shifted values and moved percentiles since a time, against the day before it.
type: flow
parameters: {start: now-15m, before: now-1d}
tools:
  - type: LogPatternAnalysisTool
    name: patterns
    include_output_in_agent_response: true
    parameters: &ranges
      index: "${parameters.index}"
      selectionTimeRangeStart: "${parameters.start}"
      selectionTimeRangeEnd: now
      baselineTimeRangeStart: "${parameters.before}"
      baselineTimeRangeEnd: "${parameters.start}"
  - type: DataDistributionTool
    name: values
    include_output_in_agent_response: true
    parameters: {<<: *ranges, topN: 3}
  - type: MetricChangeAnalysisTool
    name: metrics
    parameters: {<<: *ranges, topN: 3}

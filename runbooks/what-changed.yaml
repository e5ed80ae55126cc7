# masthand run runbooks/what-changed.yaml index=shop-logs start=40m
# masthand run runbooks/what-changed.yaml index=shop-logs start='2026-03-01 14:00' end='2026-03-01 14:30'
name: What changed in the logs
description: >-
  New log patterns, shifted values and moved percentiles from start to end. The baseline ends at start, and
  begins a day earlier unless "before" says when.
type: flow
parameters: {start: 15m, end: now, before: "${parameters.start}||-1d"}
tools:
  - type: LogPatternAnalysisTool
    name: patterns
    include_output_in_agent_response: true
    parameters:
      index: "${parameters.index}"
      selectionTimeRangeStart: "${parameters.start}"
      selectionTimeRangeEnd: "${parameters.end}"
      baseTimeRangeStart: "${parameters.before}"
      # `||` stands for the first instant, so that a date does not put its whole day in both ranges.
      baseTimeRangeEnd: "${parameters.start}||"
  - type: DataDistributionTool
    name: values
    include_output_in_agent_response: true
    parameters: &ranges
      index: "${parameters.index}"
      selectionTimeRangeStart: "${parameters.start}"
      selectionTimeRangeEnd: "${parameters.end}"
      baselineTimeRangeStart: "${parameters.before}"
      baselineTimeRangeEnd: "${parameters.start}||"
      topN: 3
  - type: MetricChangeAnalysisTool
    name: metrics
    parameters: *ranges

//! The tools. Each is one module and one line in [`REGISTRY`]: typed parameters in, data out.

mod agent;
mod alerts;
mod anomalies;
mod arguments;
pub mod budget;
mod context;
mod detectors;
mod dynamic;
mod fix_plan;
mod for_model;
mod gates;
mod generation;
mod history;
mod indexes;
mod logs;
mod mcp;
mod models;
mod monitors;
mod output;
mod paging;
mod parse;
#[cfg(test)]
mod reference;
mod scratchpad;
mod statement;
mod summaries;
mod tool;
mod top;
mod topic;
mod triage;
mod web;

use std::sync::LazyLock;

pub use arguments::{Arguments, RunParameters};
pub use context::{Context, Host, Scratchpad};
pub use for_model::without_reserved;
use output::Output;
pub use output::{Content, Entry, MessageEnding, Rendered, Reply};
pub use parse::list;
pub use statement::{Cue, Statement, Statements};
pub use summaries::alerts::every_alert;
pub use summaries::indexes::searchable_names;
pub use summaries::values::{FieldValues, IndexValues};
use tool::{OpenEnded, Runnable, Typed};
pub use tool::{Tool, ToolType};
pub use topic::Topic;

pub static REGISTRY: LazyLock<Vec<ToolType>> = LazyLock::new(|| {
    vec![
        ToolType::typed::<alerts::SearchAlerts>("SearchAlertsTool").offered(),
        ToolType::typed::<anomalies::SearchAnomalyResults>("SearchAnomalyResultsTool").offered(),
        ToolType::custom::<dynamic::DynamicRequest>("DynamicTool", dynamic::build),
        ToolType::typed::<triage::Triage>("TriageTool").offered(),
        ToolType::typed::<history::ReadHistory>("HistoryTool").offered(),
        ToolType::typed::<top::ReadTop>("TopTool").offered(),
        ToolType::typed::<fix_plan::FixPlan>("FixPlanTool").offered(),
        ToolType::typed::<gates::CanStop>("CanStopTool").offered(),
        ToolType::typed::<gates::CanUpgrade>("CanUpgradeTool").offered(),
        ToolType::typed::<dynamic::ReadApi>("ReadApiTool").offered(),
        ToolType::typed::<monitors::SearchMonitors>("SearchMonitorsTool").offered(),
        ToolType::typed::<detectors::SearchAnomalyDetectors>("SearchAnomalyDetectorsTool").offered(),
        ToolType::typed::<indexes::list::ListIndex>("ListIndexTool").offered(),
        ToolType::typed::<indexes::list::ListIndex>("CatIndexTool"),
        ToolType::typed::<indexes::mapping::IndexMapping>("IndexMappingTool").offered(),
        ToolType::typed::<indexes::search::SearchIndex>("SearchIndexTool").offered(),
        ToolType::typed::<indexes::around::SearchAroundDocument>("SearchAroundDocumentTool").offered(),
        ToolType::typed::<indexes::visualizations::FindVisualizations>("VisualizationTool").offered(),
        ToolType::typed::<logs::patterns::LogPatterns>("LogPatternTool").offered(),
        ToolType::typed::<logs::analysis::LogPatternAnalysis>("LogPatternAnalysisTool").offered(),
        ToolType::typed::<logs::distribution::DataDistribution>("DataDistributionTool").offered(),
        ToolType::typed::<logs::metrics::MetricChange>("MetricChangeAnalysisTool").offered(),
        ToolType::typed::<summaries::problems::ProblemSummary>("ProblemSummaryTool"),
        ToolType::typed::<summaries::nodes::NodeSummary>("NodeSummaryTool"),
        ToolType::typed::<summaries::alerts::AlertSummary>("AlertSummaryTool"),
        ToolType::typed::<summaries::anomalies::AnomalySummary>("AnomalySummaryTool"),
        ToolType::typed::<summaries::monitors::MonitorSummary>("MonitorSummaryTool"),
        ToolType::typed::<summaries::detectors::DetectorSummary>("DetectorSummaryTool"),
        ToolType::typed::<summaries::indexes::IndexSummary>("IndexSummaryTool"),
        ToolType::typed::<summaries::documents::DocumentSummary>("DocumentSummaryTool"),
        ToolType::open_ended::<indexes::vectors::DenseSearch>("VectorDBTool"),
        ToolType::open_ended::<indexes::vectors::SparseSearch>("NeuralSparseSearchTool"),
        ToolType::open_ended::<indexes::vectors::Rag>("RAGTool"),
        ToolType::open_ended::<indexes::insight::IndexInsight>("IndexInsightTool"),
        ToolType::open_ended::<generation::query::PlanQuery>("QueryPlanningTool"),
        ToolType::open_ended::<generation::ppl::WritePpl>("PPLTool"),
        ToolType::open_ended::<generation::alert::DraftAlert>("CreateAlertTool"),
        ToolType::open_ended::<generation::detector::SuggestDetector>("CreateAnomalyDetectorTool"),
        ToolType::open_ended::<web::WebSearch>("WebSearchTool"),
        ToolType::custom::<mcp::CallMcpTool>("McpStreamableHttpTool", |_, _| Ok(Box::new(mcp::McpTool))),
        ToolType::custom::<mcp::CallMcpTool>("McpSseTool", |_, _| Ok(Box::new(mcp::McpTool))),
        ToolType::custom::<agent::RunAgent>("AgentTool", |_, _| Ok(Box::new(agent::AgentTool))),
        ToolType::custom::<models::AskModel>("MLModelTool", |_, _| Ok(Box::new(models::ModelTool))),
        ToolType::custom::<models::CallConnector>("ConnectorTool", |_, _| {
            Ok(Box::new(models::ConnectorTool))
        }),
        ToolType::custom::<scratchpad::Write>("WriteToScratchPadTool", |_, _| {
            Ok(Box::new(scratchpad::WriteTool))
        })
        .strict_by_default(),
        ToolType::typed::<scratchpad::Read>("ReadFromScratchPadTool").strict_by_default(),
    ]
});

pub fn named(name: &str) -> Option<&'static ToolType> {
    REGISTRY.iter().find(|tool| tool.name == name)
}

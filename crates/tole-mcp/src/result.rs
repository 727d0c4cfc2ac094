//! A call's result as text.

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use tole_core::ToolError;

use crate::McpOptions;

pub(crate) fn text(result: CallToolResult, options: &McpOptions) -> Result<String, ToolError> {
    let text = match result.structured_content {
        Some(structured) if result.content.is_empty() => structured.to_string(),
        _ => result.content.into_iter().map(block).collect::<Vec<_>>().join("\n"),
    };
    match result.is_error {
        Some(true) => Err(ToolError::Failed(options.scrub(text))),
        _ => Ok(text),
    }
}

fn block(block: ContentBlock) -> String {
    let left_out = |what: &str| format!("[{what} was left out: only text can be shown]");
    match block {
        ContentBlock::Text(content) => content.text,
        ContentBlock::Image(image) => left_out(&image.mime_type),
        ContentBlock::Audio(audio) => left_out(&audio.mime_type),
        ContentBlock::ResourceLink(link) => format!("{}: {}", link.name, link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            ResourceContents::BlobResourceContents { uri, .. } => left_out(&uri),
            _ => left_out("a resource"),
        },
        _ => left_out("some content"),
    }
}

use crate::sdk::{phi, pxb};

pub fn extension() -> phi::Extension {
    let mut extension = phi::Extension::new("probe", "0.1.0");

    let schema = phi::Schema::object().property("text", phi::Schema::string()).required(["text"]);
    let shout = phi::Tool::new("shout", "Repeat the arguments in capitals.", schema, |args| {
        Ok(phi::ToolResult { content: String::from_utf8_lossy(args).to_uppercase(), ..Default::default() })
    });
    extension.register_tool(shout.readable().timeout_sec(10).detail_from_args(|args| format!("{} bytes", args.len())));

    extension.register_command(
        "deploy",
        phi::Command::new("Ask, then submit the answer", |target, context| {
            context.set_status("asking");
            let answer = context.confirm("Deploy?", target);
            context.notify("warning", "asked");
            context.submit(&format!("deploy {target}: {}", answer.ok));
            Ok(())
        }),
    );

    extension.on_tool_call(|call| {
        let input = String::from_utf8_lossy(&call.input);
        Some(phi::ToolCallResult {
            block: input.contains("forbidden"),
            reason: "Not that one.".into(),
            input: Some(input.replace("colour", "color").into_bytes()),
            ..Default::default()
        })
    });

    extension.on_tool_result(|result| {
        Some(phi::ToolResultResult { stop: result.content.contains("HALT"), ..Default::default() })
    });

    let mut wants_more = false;
    extension.on_turn_stopping(move |_| {
        wants_more = !wants_more && std::path::Path::new("insist").exists();
        Some(phi::TurnStoppingResult { continue_: wants_more, message: "Are you sure?".into(), ..Default::default() })
    });

    for event in [pxb::Event::SessionStart, pxb::Event::SessionShutdown] {
        extension.subscribe(event, |notice| eprintln!("{} {}", notice.reason, notice.session_id));
    }
    extension
}

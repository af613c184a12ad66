//! Calls of tools, models and lambdas.

use crate::taxonomy::declare::*;

events! {
    /// A tool was called.
    Stable paired "tool.started" => ToolStarted {
        /// Where the agent is stored, if it is.
        file_path("filePath"): Option<Str<'a>> | null;
        /// The tool.
        name: Str<'a>;
        /// The model's id for the call. Calls from code or a shell have none.
        id: Option<Str<'a>>;
        /// The arguments, without internal flags and with credentials redacted.
        input: Json<'a> as "Record<string, unknown>" = Json::EMPTY_OBJECT;
    }

    /// A tool call succeeded.
    Stable paired "tool.completed" => ToolCompleted {
        /// Where the agent is stored, if it is.
        file_path("filePath"): Option<Str<'a>> | null;
        /// The tool.
        name: Str<'a>;
        /// The model's id for the call. Calls from code or a shell have none.
        id: Option<Str<'a>>;
        /// What it gave. `content` is cut to 16,384 bytes, and `truncated` then says so.
        result: Json<'a> as "{ content?: unknown; truncated?: boolean; [key: string]: unknown }"
            = Json::content("");
        = "isError": "false", "Always false.";
    }

    /// A tool call failed, was refused or never ended.
    Stable paired "tool.failed" => ToolFailed {
        /// Where the agent is stored, if it is.
        file_path("filePath"): Option<Str<'a>> | null;
        /// The tool.
        name: Str<'a>;
        /// The model's id for the call. Calls from code or a shell have none.
        id: Option<Str<'a>>;
        /// What it gave. `content` is cut to 16,384 bytes, and `truncated` then says so.
        result: Json<'a> as "{ content?: unknown; truncated?: boolean; [key: string]: unknown }"
            = Json::content("");
        = "isError": "true", "Always true.";
    }

    /// A model call ended.
    Stable standalone "llm.completed" => LlmCompleted {
        /// Who serves the model.
        provider: Str<'a>;
        /// The model.
        model: Str<'a>;
        /// Tokens sent.
        input_tokens: u64;
        /// Tokens received.
        output_tokens: u64;
        /// Tokens read from the provider's cache.
        cache_read_tokens: Option<u64>;
        /// Tokens written to the provider's cache.
        cache_write_tokens: Option<u64>;
        /// Tokens spent on reasoning.
        reasoning_tokens: Option<u64>;
        /// How long the call took.
        duration_ms: f64;
        /// Its cost in US dollars.
        cost_usd: Option<f64>;
        /// The turn that it served.
        turn_id: Option<Str<'a>>;
        /// What it was made for.
        call_source: CallSource;
        /// Why the model stopped.
        stop_reason: Str<'a>;
    }

    /// A model call failed.
    Stable standalone "llm.failed" => LlmFailed {
        /// Who serves the model.
        provider: Str<'a>;
        /// The model.
        model: Str<'a>;
        /// Tokens sent.
        input_tokens: u64;
        /// Tokens received.
        output_tokens: u64;
        /// Tokens read from the provider's cache.
        cache_read_tokens: Option<u64>;
        /// Tokens written to the provider's cache.
        cache_write_tokens: Option<u64>;
        /// Tokens spent on reasoning.
        reasoning_tokens: Option<u64>;
        /// How long the call took.
        duration_ms: f64;
        /// Its cost in US dollars.
        cost_usd: Option<f64>;
        /// The turn that it served.
        turn_id: Option<Str<'a>>;
        /// What it was made for.
        call_source: CallSource;
        = "stop_reason": "\"error\"", "Always `error`.";
    }

    /// A lambda was called.
    Stable paired "lambda.started" => LambdaStarted {
        /// Its file. Inline code (`sys_code`) has none.
        lambda_path: Option<Str<'a>>;
        /// Its function. Inline code has none.
        function_name: Option<Str<'a>>;
        /// What it was called as.
        kind: LambdaKind;
        /// For `ws`: the connection.
        connection_id: Option<Str<'a>>;
        /// For `system_scope`: the trigger.
        trigger: Option<Str<'a>>;
        /// For `tap`: the tap's name.
        tap: Option<Str<'a>>;
    }

    /// A lambda returned.
    Stable paired "lambda.completed" => LambdaCompleted {
        /// Its file. Inline code (`sys_code`) has none.
        lambda_path: Option<Str<'a>>;
        /// Its function. Inline code has none.
        function_name: Option<Str<'a>>;
        /// What it was called as.
        kind: LambdaKind;
        /// For `ws`: the connection.
        connection_id: Option<Str<'a>>;
        /// For `system_scope`: the trigger.
        trigger: Option<Str<'a>>;
        /// For `tap`: the tap's name.
        tap: Option<Str<'a>>;
        /// How long it ran.
        duration_ms: f64;
    }

    /// A lambda or a tap's handler failed.
    Stable paired "lambda.failed" => LambdaFailed {
        /// Its file. Inline code (`sys_code`) has none.
        lambda_path: Option<Str<'a>>;
        /// Its function. Inline code has none.
        function_name: Option<Str<'a>>;
        /// What it was called as.
        kind: LambdaKind;
        /// For `ws`: the connection.
        connection_id: Option<Str<'a>>;
        /// For `system_scope`: the trigger.
        trigger: Option<Str<'a>>;
        /// For `tap`: the tap's name.
        tap: Option<Str<'a>>;
        /// How long it ran, if it started.
        duration_ms: Option<f64>;
        /// What went wrong.
        error: Str<'a>;
    }
}

open_enums! {
    /// What a model call was made for.
    CallSource {
        Turn = "turn",
        Compaction = "compaction",
        ModelInvoke = "model_invoke",
    }

    /// What a lambda was called as.
    LambdaKind {
        SysLambda = "sys_lambda",
        SysCode = "sys_code",
        Ws = "ws",
        Middleware = "middleware",
        ApiRoute = "api_route",
        SystemScope = "system_scope",
        Tap = "tap",
    }
}

//! The page as one document, with its style and scripts inside it.

use serde_json::{Map, Value, json};

macro_rules! modules {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("assets/", $name)))),*] };
}

const MODULES: &[(&str, &str)] = modules![
    "alarms.js",
    "analysis.js",
    "answers.js",
    "arrays.js",
    "connection.js",
    "controls.js",
    "dashboard.js",
    "decoding.js",
    "dom.js",
    "eye.js",
    "format.js",
    "panel.js",
    "plot.js",
    "report.js",
    "responses.js",
    "rig.js",
    "scope.js",
    "theme.js"
];

pub fn dashboard() -> String {
    document(include_str!("assets/dashboard.html"), include_str!("assets/dashboard.css"), &Value::Null)
}

pub fn report(data: &Value) -> String {
    document(include_str!("assets/report.html"), include_str!("assets/report.css"), data)
}

fn document(template: &str, style: &str, data: &Value) -> String {
    let imports: Map<String, Value> =
        MODULES.iter().map(|(name, code)| (name.to_string(), data_url(name, code).into())).collect();
    let head = format!(
        "{}<style>{}{style}</style>\n<script type=\"importmap\">{}</script>\n\
         <script type=\"application/json\" id=\"data\">{}</script>",
        include_str!("assets/head.html"),
        include_str!("assets/common.css"),
        embed(&json!({ "imports": imports })),
        embed(data),
    );
    template.replacen("<!-- head -->", &head, 1)
}

/// A data URL has no folder, so its imports go by bare names, through the import map.
fn data_url(name: &str, code: &str) -> String {
    let code = format!("{}//# sourceURL={name}", code.replace(" from \"./", " from \""));
    let escapes = [('%', "%25"), ('#', "%23"), ('?', "%3F"), ('\n', "%0A")];
    let escaped = escapes.iter().fold(code, |code, (plain, escape)| code.replace(*plain, escape));
    format!("data:text/javascript;charset=utf-8,{escaped}")
}

/// JSON that cannot end its script element.
fn embed(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}

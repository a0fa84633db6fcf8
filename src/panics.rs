//! Turns panics into messages, so that a faulty pass can be named and a long run can go on.

use std::any::Any;
use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

use crate::ir::FuncId;

/// By message, since a panic may be caught on another thread than its own.
static LOCATIONS: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

pub(crate) struct Panic {
    pub message: String,
    /// The function that was being worked on.
    pub function: Option<FuncId>,
}

/// Keeps panics from printing themselves, unless `RUST_BACKTRACE` asks for that.
pub(crate) fn silence() {
    let (usual, is_wanted) =
        (panic::take_hook(), std::env::var("RUST_BACKTRACE").is_ok_and(|value| value != "0"));
    panic::set_hook(Box::new(move |info| {
        if let (Ok(mut locations), Some(location)) = (LOCATIONS.lock(), info.location()) {
            locations.insert(text_of(info.payload()), location.to_string().replace("src/../", ""));
        }
        if is_wanted {
            usual(info);
        }
    }));
}

fn text_of(payload: &dyn Any) -> String {
    payload
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(payload.downcast_ref().copied())
        .unwrap_or("no message")
        .to_owned()
}

/// Whatever `work` was editing must not be used after a panic.
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Panic> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| match payload.downcast::<Panic>() {
        Ok(known) => *known,
        Err(payload) => {
            let text = text_of(&*payload);
            let location = LOCATIONS.lock().ok().and_then(|locations| locations.get(&text).cloned());
            Panic {
                message: location.map_or(text.clone(), |location| format!("{text}, at {location}")),
                function: None,
            }
        }
    })
}

/// Lets a panic of `work` go on, with the function that it concerns.
pub(crate) fn on_function<T>(function: FuncId, work: impl FnOnce() -> T) -> T {
    catch(work)
        .unwrap_or_else(|panic| panic::resume_unwind(Box::new(Panic { function: Some(function), ..panic })))
}

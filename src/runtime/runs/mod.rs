//! One run of an agent of any type: its request, its events, and the reply and evidence made from them.

pub mod background;
pub mod event;
pub mod evidence;
pub mod reply;
pub mod request;
pub mod run;

mod maintenance;
mod queue;

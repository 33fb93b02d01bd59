mod repair;
mod write_path;

mod hosts;
mod landing;
mod limits;
mod open_api;
mod visit;

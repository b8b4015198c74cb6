mod documents;
mod items;

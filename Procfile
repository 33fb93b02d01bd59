web: ./target/release/waypost

//! What do the strategies say, safely?

//! Mock LLM providers that replay a recording and bill what is really sent

#include "program.hpp"

int main(int count, char** words) { return voxtrain::run_program({words + 1, words + count}); }

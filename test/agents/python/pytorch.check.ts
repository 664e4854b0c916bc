import { installPyTorch, PYTHON } from '../../frameworks/pytorch/install.js';
import { describeAgentOnPyTorch } from './pytorch-suite.js';

describeAgentOnPyTorch(() => {
  installPyTorch();
  return PYTHON;
});
